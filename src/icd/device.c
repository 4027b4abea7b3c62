/* Logical devices. Each has a keel device of its own, so a new one follows a lost one. */
#include "icd/icd.h"

static void destroy_device(VkDevice device, const VkAllocationCallbacks *allocator) {
    if (!device)
        return;
    for (icd_family family = 0; family < ICD_FAMILIES; family++)
        for (VkQueue queue = device->queues[family];
             queue < device->queues[family] + ICD_QUEUES_PER_FAMILY; queue++) {
            if (queue->is_capturing)
                pthread_join(queue->capturer, NULL);
            keel_queue_release(queue->queue);
            keel_fence_release(queue->idle.fence);
        }
    keel_fence_release(device->never);
    keel_device_release(device->device);
    free(device);
}

static keel_status create_queues(VkDevice device, const VkDeviceQueueCreateInfo *info,
                                 keel_error *err) {
    keel_status status = KEEL_OK;
    for (uint32_t i = 0; i < info->queueCount && status == KEEL_OK; i++) {
        VkQueue queue = &device->queues[info->queueFamilyIndex][i];
        set_loader_magic_value(queue);
        queue->device = device;
        status = keel_queue_create(device->device, &queue->queue, err);
        if (status == KEEL_OK)
            status = keel_fence_create(device->device, 0, &queue->idle.fence, err);
    }
    return status;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *out) {
    VkResult result = icd_check_request(physical, info);
    VkDevice device = result == VK_SUCCESS ? calloc(1, sizeof *device) : NULL;
    if (!device)
        return result == VK_SUCCESS ? VK_ERROR_OUT_OF_HOST_MEMORY : result;

    const VkPhysicalDeviceFeatures2 *chained =
        icd_find(info, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
    const VkPhysicalDeviceFeatures *features =
        chained ? &chained->features : info->pEnabledFeatures;
    const char *check = getenv("KEEL_CHECK"), *folder = getenv("KEEL_CAPTURE");
    set_loader_magic_value(device);
    device->physical = physical;
    device->is_robust = features && features->robustBufferAccess;
    device->is_checked = check && !strcmp(check, "1");
    device->capture_folder = folder && *folder ? folder : NULL;

    keel_error err;
    keel_status status = KEEL_OK;
    if (device->is_checked || !(device->device = atomic_exchange(&physical->opened, NULL)))
        status = icd_open_device(physical->info.id, device->is_checked, &device->device, &err);
    if (status == KEEL_OK)
        status = keel_fence_create(device->device, 0, &device->never, &err);
    for (uint32_t i = 0; i < info->queueCreateInfoCount && status == KEEL_OK; i++)
        status = create_queues(device, &info->pQueueCreateInfos[i], &err);
    if (status == KEEL_OK)
        *out = device;
    else
        destroy_device(device, NULL);
    return icd_result(status, &err);
}

static void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue *out) {
    *out = &device->queues[family][index];
}

static void get_queue2(VkDevice device, const VkDeviceQueueInfo2 *info, VkQueue *out) {
    get_queue(device, info->queueFamilyIndex, info->queueIndex, out);
}

static VkResult wait_for_device(VkDevice device) {
    VkResult result = VK_SUCCESS;
    for (icd_family family = 0; family < ICD_FAMILIES; family++)
        for (uint32_t i = 0; i < ICD_QUEUES_PER_FAMILY && result == VK_SUCCESS; i++)
            result = icd_wait_for_queue(&device->queues[family][i]);
    return result;
}

const icd_function ICD_DEVICE[] = {
    ICD_ENTRY(vkCreateDevice, create_device),     ICD_ENTRY(vkDestroyDevice, destroy_device),
    ICD_ENTRY(vkGetDeviceQueue, get_queue),       ICD_ENTRY(vkGetDeviceQueue2, get_queue2),
    ICD_ENTRY(vkDeviceWaitIdle, wait_for_device), {0},
};
