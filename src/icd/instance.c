/* Instances, and the devices that they list. */
#include <stdio.h>

#include "icd/icd.h"

static const VkExtensionProperties EXTENSIONS[] = {
    {"VK_KHR_get_physical_device_properties2", 2},
    {"VK_KHR_external_memory_capabilities", 1},
};

static void print_report(void *context, const keel_report *report) {
    fputs(report->message, report->kind == KEEL_REPORT_PRINTF ? stdout : stderr);
}

keel_status icd_open_device(const char *id, bool check, keel_device **out, keel_error *err) {
    keel_device_options options =
        KEEL_INIT(keel_device_options, .report = print_report, .check = check);
    return keel_device_open(check ? "cpu" : id, &options, out, err);
}

/* It stays open, as most of a program's start would go to opening a card twice. */
static keel_status add_device(VkInstance instance, const char *id, keel_error *err) {
    keel_device *opened;
    keel_status status = icd_open_device(id, false, &opened, err);
    if (status != KEEL_OK)
        return status;
    const char *for_wgpu = getenv("KEEL_FOR_WGPU");
    VkPhysicalDevice device = &instance->devices[instance->device_count++];
    set_loader_magic_value(device);
    device->info.struct_size = sizeof device->info;
    keel_device_describe(opened, &device->info);
    device->opened = opened;
    device->is_for_wgpu = for_wgpu && !strcmp(for_wgpu, "1");
    return KEEL_OK;
}

/* An installed driver meets every Vulkan program, and none of them asked to run work on an untried
 * path. Opening a card submits none. */
static void drop_if_untried(VkInstance instance) {
    VkPhysicalDevice last = &instance->devices[instance->device_count - 1];
    if (last->info.only_by_name && !getenv("VK_DRIVER_FILES") && !getenv("VK_ICD_FILENAMES")) {
        keel_device_release(last->opened);
        instance->device_count--;
    }
}

static void add_cards(VkInstance instance, const char *kind) {
    for (unsigned card = 0; card < ICD_MAX_DEVICES / 2 - 1; card++) {
        char id[sizeof instance->devices->info.id];
        snprintf(id, sizeof id, "%s:%u", kind, card);
        keel_status status = add_device(instance, id, NULL);
        if (status == KEEL_NO_DEVICE)
            break;
        if (status == KEEL_OK)
            drop_if_untried(instance);
    }
}

/* keel_device_each would ask the Vulkan loader for its devices, and so come back here. */
static void add_devices(VkInstance instance) {
    keel_error err;
    const char *chosen = getenv("KEEL_DEVICE");
    if (chosen && *chosen && strcmp(chosen, "auto") && strcmp(chosen, "gpu") &&
        !starts_with(chosen, "vk:")) {
        icd_result(add_device(instance, chosen, &err), &err);
        return;
    }
    add_cards(instance, "nv");
    add_cards(instance, "amd");
    icd_result(add_device(instance, "cpu", &err), &err);
}

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *out) {
    if (!(*out = calloc(1, sizeof **out)))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    set_loader_magic_value(*out);
    add_devices(*out);
    return VK_SUCCESS;
}

static void destroy_instance(VkInstance instance, const VkAllocationCallbacks *allocator) {
    for (uint32_t i = 0; instance && i < instance->device_count; i++)
        keel_device_release(instance->devices[i].opened);
    free(instance);
}

static VkResult get_version(uint32_t *version) {
    *version = VK_API_VERSION_1_3;
    return VK_SUCCESS;
}

static VkResult list_extensions(const char *layer, uint32_t *count, VkExtensionProperties *out) {
    return layer ? VK_ERROR_LAYER_NOT_PRESENT
                 : icd_hand_out(EXTENSIONS, COUNT_OF(EXTENSIONS), sizeof *out, count, out);
}

static VkResult list_devices(VkInstance instance, uint32_t *count, VkPhysicalDevice *out) {
    VkPhysicalDevice all[ICD_MAX_DEVICES];
    for (uint32_t i = 0; i < instance->device_count; i++)
        all[i] = &instance->devices[i];
    return icd_hand_out(all, instance->device_count, sizeof *out, count, out);
}

static VkResult list_groups(VkInstance instance, uint32_t *count,
                            VkPhysicalDeviceGroupProperties *out) {
    *count = out ? MIN(*count, instance->device_count) : instance->device_count;
    for (uint32_t i = 0; out && i < *count; i++)
        out[i] = (VkPhysicalDeviceGroupProperties){
            out[i].sType, out[i].pNext, 1, {&instance->devices[i]}, false};
    return *count < instance->device_count ? VK_INCOMPLETE : VK_SUCCESS;
}

const icd_function ICD_INSTANCE[] = {
    ICD_ENTRY(vkCreateInstance, create_instance),
    ICD_ENTRY(vkDestroyInstance, destroy_instance),
    ICD_ENTRY(vkEnumerateInstanceVersion, get_version),
    ICD_ENTRY(vkEnumerateInstanceExtensionProperties, list_extensions),
    ICD_ENTRY(vkEnumeratePhysicalDevices, list_devices),
    ICD_ENTRY(vkEnumeratePhysicalDeviceGroups, list_groups),
    {0},
};
