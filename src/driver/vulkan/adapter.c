/* Asks a physical device what it has, and decides what keel uses of that. */
#include <stdio.h>
#include <stdlib.h>

#include "driver/vulkan/device.h"

enum {
    TYPE_RECONVERGENCE_FEATURES = 1000434000,
    VENDOR_NVIDIA = 0x10de,
    MAX_FAMILIES = 16,
    MAX_GROUP_THREADS = 1024, /* The optimiser counts on no more. */
};

/* ---- Asking ---- */

typedef struct extension_list {
    VkExtensionProperties *items;
    uint32_t count;
} extension_list;

static bool offers(const extension_list *list, const char *name) {
    for (uint32_t i = 0; i < list->count; i++)
        if (!strcmp(list->items[i].extensionName, name))
            return true;
    return false;
}

static void chain(void *head, void *item, VkStructureType type) {
    VkBaseOutStructure first;
    memcpy(&first, head, sizeof first);
    memcpy(item, &(VkBaseOutStructure){type, first.pNext}, sizeof first);
    first.pNext = item;
    memcpy(head, &first, sizeof first);
}

/* Turns the extension on, and chains its struct, if the device offers it. */
static bool take(vulkan_adapter *a, const extension_list *list, const char *name, void *head,
                 void *item, VkStructureType type) {
    if (!offers(list, name))
        return false;
    a->extensions[a->extension_count++] = name;
    chain(head, item, type);
    return true;
}

static void ask(const vulkan_loader *vk, vulkan_adapter *a) {
    extension_list list = {0};
    vk->vkEnumerateDeviceExtensionProperties(a->handle, NULL, &list.count, NULL);
    list.items = calloc(list.count + 1, sizeof *list.items);
    if (!list.items || VULKAN_TRY(vk, NULL, vkEnumerateDeviceExtensionProperties, a->handle, NULL,
                                  &list.count, list.items))
        list.count = 0;
    a->has.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    a->is.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2;
    chain(&a->has, &a->has_1_1, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    chain(&a->has, &a->has_1_2, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    chain(&a->is, &a->is_1_1, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    chain(&a->is, &a->is_1_2, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
    if (take(a, &list, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, &a->has, &a->has_subgroups,
             VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT))
        chain(&a->is, &a->subgroups,
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT);
    take(a, &list, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME, &a->has, &a->has_atomics,
         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT);
    take(a, &list, VK_KHR_SHADER_CLOCK_EXTENSION_NAME, &a->has, &a->has_clock,
         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR);
    take(a, &list, "VK_KHR_shader_maximal_reconvergence", &a->has, &a->has_reconvergence,
         (VkStructureType)TYPE_RECONVERGENCE_FEATURES);
    a->can_import = take(a, &list, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME, &a->is, &a->imports,
                         VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT);
    if (offers(&list, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME))
        chain(&a->is, &a->bus, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);
    free(list.items);
    vk->vkGetPhysicalDeviceFeatures2(a->handle, &a->has);
    vk->vkGetPhysicalDeviceProperties2(a->handle, &a->is);
    vk->vkGetPhysicalDeviceMemoryProperties(a->handle, &a->memory);
}

/* The family that computes and has the most queues. */
static void choose_family(const vulkan_loader *vk, vulkan_adapter *a) {
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t count = COUNT_OF(families);
    vk->vkGetPhysicalDeviceQueueFamilyProperties(a->handle, &count, families);
    for (uint32_t i = 0; i < count; i++)
        if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT &&
            MIN(families[i].queueCount, VULKAN_MAX_QUEUES) > a->queue_count) {
            a->family = i;
            a->queue_count = MIN(families[i].queueCount, VULKAN_MAX_QUEUES);
            a->timestamp_bits = families[i].timestampValidBits;
        }
}

/* ---- Deciding ---- */

static const char *first_lack(const vulkan_adapter *a) {
    return a->is.properties.apiVersion < VK_API_VERSION_1_2 ? "Vulkan 1.2"
           : !a->queue_count                                ? "a compute queue"
           : !a->has.features.shaderInt64                   ? "shaderInt64"
           : !a->has_1_2.bufferDeviceAddress                ? "bufferDeviceAddress"
           : !a->has_1_2.timelineSemaphore                  ? "timelineSemaphore"
           : !a->has_1_2.vulkanMemoryModel                  ? "vulkanMemoryModel"
           : !a->has_1_2.vulkanMemoryModelDeviceScope       ? "vulkanMemoryModelDeviceScope"
                                                            : NULL;
}

/* Widths that the device cannot set apart are asked for all together, or not at all. */
static spv_feature subnormal_modes(const VkPhysicalDeviceVulkan12Properties *is) {
    bool f16 = is->shaderDenormPreserveFloat16, f32 = is->shaderDenormPreserveFloat32,
         f64 = is->shaderDenormPreserveFloat64;
    if (is->denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL)
        f16 = f64 = f16 && f64;
    if (is->denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE)
        f16 = f32 = f64 = f16 && f32;
    return f16 * SPV_MODE_SUBNORMALS_F16 | f32 * SPV_MODE_SUBNORMALS_F32 |
           f64 * SPV_MODE_SUBNORMALS_F64;
}

static spv_feature find_features(const vulkan_adapter *a) {
    const VkPhysicalDeviceVulkan12Properties *is = &a->is_1_2;
    bool is_ieee = is->shaderRoundingModeRTEFloat16 && is->shaderRoundingModeRTEFloat32 &&
                   is->shaderRoundingModeRTEFloat64 && is->shaderSignedZeroInfNanPreserveFloat16 &&
                   is->shaderSignedZeroInfNanPreserveFloat32 &&
                   is->shaderSignedZeroInfNanPreserveFloat64;
    return SPV_NO_QUIRKS | SPV_FUSED_F32 | SPV_SUBNORMALS_F32 | subnormal_modes(is) |
           is_ieee * SPV_MODE_IEEE | a->has.features.shaderFloat64 * (SPV_F64 | SPV_FUSED_F64) |
           (is_ieee && a->has_1_2.shaderFloat16) * SPV_F16 |
           a->has_1_2.storageBuffer8BitAccess * SPV_STORAGE_8 |
           a->has_1_1.storageBuffer16BitAccess * SPV_STORAGE_16 |
           (a->has_1_2.shaderBufferInt64Atomics && a->has_1_2.shaderSharedInt64Atomics) *
               SPV_ATOMICS_64 |
           a->has_atomics.shaderBufferFloat32AtomicAdd * SPV_ATOMIC_ADD_F32 |
           a->has_atomics.shaderBufferFloat64AtomicAdd * SPV_ATOMIC_ADD_F64 |
           a->has_clock.shaderSubgroupClock * SPV_CLOCK |
           a->has_reconvergence.shaderMaximalReconvergence * SPV_MODE_RECONVERGENCE;
}

/* KEEL_VK_HIDE lists what to do without, so that one device can stand in for a lesser one. */
static keel_status hide(vulkan_adapter *a) {
    const struct {
        const char *word;
        spv_feature features;
        bool *ability;
    } WORDS[] = {
        {"f64", SPV_F64 | SPV_FUSED_F64 | SPV_ATOMIC_ADD_F64, NULL},
        {"f16", SPV_F16, NULL},
        {"fma", SPV_FUSED_F32 | SPV_FUSED_F64, NULL},
        {"storage", SPV_STORAGE_8 | SPV_STORAGE_16, NULL},
        {"atomics64", SPV_ATOMICS_64, NULL},
        {"float_atomics", SPV_ATOMIC_ADD_F32 | SPV_ATOMIC_ADD_F64, NULL},
        {"reconvergence", SPV_MODE_RECONVERGENCE, NULL},
        {"import", 0, &a->can_import},
        {"mapping", 0, &a->can_map},
    };
    for (const char *at = getenv("KEEL_VK_HIDE"); at && *(at += strspn(at, ","));) {
        size_t length = strcspn(at, ","), i = 0;
        while (i < COUNT_OF(WORDS) && (strncmp(WORDS[i].word, at, length) || WORDS[i].word[length]))
            i++;
        if (i == COUNT_OF(WORDS))
            return error_set(
                &a->problem, KEEL_BAD_CALL,
                "KEEL_VK_HIDE has the unknown word '%.*s'; it takes f64, f16, fma, storage, "
                "atomics64, float_atomics, reconvergence, import and mapping",
                (int)length, at);
        a->features &= ~WORDS[i].features;
        if (WORDS[i].ability)
            *WORDS[i].ability = false;
        at += length;
    }
    return KEEL_OK;
}

/* Some features cost time just by being on, such as robustBufferAccess. */
static void keep_what_is_used(vulkan_adapter *a) {
    a->has.features = (VkPhysicalDeviceFeatures){.shaderInt64 = true,
                                                 .shaderFloat64 = (a->features & SPV_F64) != 0};
    a->has_1_1 = (VkPhysicalDeviceVulkan11Features){a->has_1_1.sType, a->has_1_1.pNext,
                                                    .storageBuffer16BitAccess =
                                                        (a->features & SPV_STORAGE_16) != 0};
    a->has_1_2 = (VkPhysicalDeviceVulkan12Features){
        a->has_1_2.sType,
        a->has_1_2.pNext,
        .storageBuffer8BitAccess = (a->features & SPV_STORAGE_8) != 0,
        .shaderBufferInt64Atomics = (a->features & SPV_ATOMICS_64) != 0,
        .shaderSharedInt64Atomics = (a->features & SPV_ATOMICS_64) != 0,
        .shaderFloat16 = (a->features & SPV_F16) != 0,
        .timelineSemaphore = true,
        .bufferDeviceAddress = true,
        .vulkanMemoryModel = true,
        .vulkanMemoryModelDeviceScope = true};
}

/* What a kernel with subgroup operations gets; 0 if there is no size that it can count on. */
static uint32_t subgroup_size(vulkan_adapter *a) {
    VkSubgroupFeatureFlags needed =
        VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    a->can_set_subgroups = a->has_subgroups.subgroupSizeControl &&
                           a->subgroups.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT &&
                           a->subgroups.minSubgroupSize <= SPV_SUBGROUP_SIZE &&
                           a->subgroups.maxSubgroupSize >= SPV_SUBGROUP_SIZE;
    if ((a->is_1_1.subgroupSupportedOperations & needed) != needed)
        return 0;
    return a->can_set_subgroups ? SPV_SUBGROUP_SIZE
                                : MIN(a->is_1_1.subgroupSize, SPV_SUBGROUP_SIZE);
}

static void describe(vulkan_adapter *a) {
    keel_device_info *info = &a->info;
    const VkPhysicalDeviceLimits *limits = &a->is.properties.limits;
    snprintf(info->driver, sizeof info->driver, "Vulkan, %.20s %.33s", a->is_1_2.driverName,
             a->is_1_2.driverInfo);
    if (a->bus.sType)
        snprintf(info->pci_address, sizeof info->pci_address, "%04x:%02x:%02x.%x",
                 (uint16_t)a->bus.pciDomain, (uint8_t)a->bus.pciBus, (uint8_t)a->bus.pciDevice,
                 (uint8_t)a->bus.pciFunction);
    for (uint32_t i = 0; i < a->memory.memoryHeapCount; i++)
        if (a->memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
            info->memory_bytes = MAX(info->memory_bytes, a->memory.memoryHeaps[i].size);
    info->subgroup_size = subgroup_size(a);
    info->max_group_threads = MIN(limits->maxComputeWorkGroupInvocations, MAX_GROUP_THREADS);
    info->max_shared_bytes = limits->maxComputeSharedMemorySize;
    for (unsigned axis = 0; axis < 3; axis++)
        info->max_groups[axis] =
            MIN(limits->maxComputeWorkGroupCount[axis], axis ? UINT16_MAX : INT32_MAX);
}

void vulkan_examine(const vulkan_loader *vk, VkPhysicalDevice handle, uint32_t number,
                    vulkan_hider *is_hidden, vulkan_adapter *out) {
    *out = (vulkan_adapter){handle, KEEL_INIT(keel_device_info, .target = SPV_TARGET),
                            .can_map = true};
    vk->vkGetPhysicalDeviceProperties(handle, &out->is.properties);
    snprintf(out->info.id, sizeof out->info.id, VULKAN_PREFIX "%u", number);
    snprintf(out->info.name, sizeof out->info.name, "%.95s", out->is.properties.deviceName);
    if (out->is.properties.apiVersion >= VK_API_VERSION_1_2) {
        ask(vk, out);
        choose_family(vk, out);
        describe(out);
    }
    out->info.only_by_name =
        out->is.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ||
        (out->is.properties.vendorID == VENDOR_NVIDIA && is_hidden(out->info.pci_address));
    out->features = find_features(out);
    if (first_lack(out))
        error_set(&out->problem, KEEL_NO_DEVICE,
                  "its Vulkan driver lacks %s; a newer one may have it", first_lack(out));
    if (out->problem.status != KEEL_OK || hide(out) != KEEL_OK)
        out->info.problem = out->problem.message;
    keep_what_is_used(out);
}
