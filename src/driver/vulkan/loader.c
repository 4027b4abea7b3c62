/* Opens the system's Vulkan loader, and makes an instance. */
#include <dlfcn.h>

#include "driver/system.h"
#include "driver/vulkan/device.h"

#define LIBRARY "libvulkan.so.1"

/* On AMD's processors Mesa's drivers make a table as they start, and never free it. */
#ifdef KEEL_SANITIZE
#include <sanitizer/lsan_interface.h>
#define PARDON_LEAKS(on) ((on) ? __lsan_disable() : __lsan_enable())
#else
#define PARDON_LEAKS(on) ((void)0)
#endif

keel_status vulkan_status(VkResult result, const char *call, keel_error *err) {
    switch (result) {
    case VK_SUCCESS:
    case VK_INCOMPLETE: return KEEL_OK;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
        return error_set(err, KEEL_NO_MEMORY, "%s: out of host memory", call);
    case VK_ERROR_TOO_MANY_OBJECTS:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
        return error_set(err, KEEL_NO_MEMORY, "%s: out of device memory", call);
    case VK_ERROR_INCOMPATIBLE_DRIVER:
        return error_set(
            err, KEEL_NO_DEVICE,
            "the Vulkan loader finds no driver; install mesa-vulkan-drivers, or your card's own");
    case VK_ERROR_DEVICE_LOST:
        return error_set(
            err, KEEL_DEVICE_LOST,
            "%s says so; a kernel may have faulted, or run into the system's time limit", call);
    default: return error_set(err, KEEL_DEVICE_ERROR, "%s fails with VkResult %d", call, result);
    }
}

keel_status vulkan_load(vulkan_loader *vk, keel_error *err) {
    *vk = (vulkan_loader){0};
    if (!driver_can_open_libraries())
        return error_set(err, KEEL_NO_DEVICE, "a program linked with -static cannot load Vulkan");
    vk->library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    PFN_vkGetInstanceProcAddr find =
        vk->library ? (PFN_vkGetInstanceProcAddr)dlsym(vk->library, "vkGetInstanceProcAddr") : NULL;
    if (!find) {
        keel_status status =
            error_set(err, KEEL_NO_DEVICE, "%s; install the Vulkan loader (libvulkan1)", dlerror());
        vulkan_unload(vk);
        return status;
    }
    VkApplicationInfo about = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "keel",
                               .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo how = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &about};
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    VkInstance instance;
    PARDON_LEAKS(true);
    VkResult result = create(&how, NULL, &instance);
    PARDON_LEAKS(false);
    if (vulkan_status(result, "vkCreateInstance", err) != KEEL_OK) {
        vulkan_unload(vk);
        return error_wrap(err, KEEL_NO_DEVICE, "starting Vulkan");
    }
    vk->instance = instance;
#define CALL(name) vk->name = (PFN_##name)find(instance, #name);
#include "driver/vulkan/calls.def"
#undef CALL
    if (vk->vkWaitSemaphores)
        return KEEL_OK;
    vulkan_unload(vk);
    return error_set(err, KEEL_NO_DEVICE, "the Vulkan loader is older than 1.2; update it");
}

/* The first instance stays, so that the drivers stay loaded. NVIDIA's fails to load a 33rd time. */
void vulkan_unload(vulkan_loader *vk) {
    static _Atomic(VkInstance) kept;
    if (vk->instance && atomic_compare_exchange_strong(&kept, &(VkInstance){NULL}, vk->instance))
        *vk = (vulkan_loader){0};
    if (vk->instance)
        vk->vkDestroyInstance(vk->instance, NULL);
    if (vk->library)
        dlclose(vk->library);
    *vk = (vulkan_loader){0};
}

/* keel's own Vulkan driver would only lead back here. */
static bool is_keel(const vulkan_loader *vk, VkPhysicalDevice handle) {
    VkPhysicalDeviceDriverProperties driver = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceProperties2 about = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &driver};
    vk->vkGetPhysicalDeviceProperties2(handle, &about);
    return !strcmp(driver.driverName, "keel");
}

uint32_t vulkan_list(const vulkan_loader *vk, VkPhysicalDevice found[VULKAN_MAX_ADAPTERS]) {
    static const VkPhysicalDeviceType ORDER[] = {
        VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
        VK_PHYSICAL_DEVICE_TYPE_CPU};
    VkPhysicalDevice all[VULKAN_MAX_ADAPTERS];
    uint32_t total = COUNT_OF(all), count = 0;
    PARDON_LEAKS(true);
    VkResult result = vk->vkEnumeratePhysicalDevices(vk->instance, &total, all);
    PARDON_LEAKS(false);
    if (result < VK_SUCCESS)
        return 0;
    for (size_t rank = 0; rank < COUNT_OF(ORDER); rank++)
        for (uint32_t i = 0; i < total; i++) {
            VkPhysicalDeviceProperties about;
            vk->vkGetPhysicalDeviceProperties(all[i], &about);
            if (about.deviceType == ORDER[rank] &&
                !(about.apiVersion >= VK_API_VERSION_1_2 && is_keel(vk, all[i])))
                found[count++] = all[i];
        }
    return count;
}
