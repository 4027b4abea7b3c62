#include "corpus/vulkan.h"

#include "base/error.h"

#ifdef KEEL_VULKAN_PEER
#include <stdlib.h>
#include <vulkan/vulkan.h>

enum { MAX_SETS = 8, PUSH_BYTES = 128 };

struct vulkan_peer {
    VkDevice device;
    VkQueue queue;
    uint32_t host_memory_type;
};

/* What one run makes. Vulkan destroys a null handle as it does nothing. */
typedef struct run {
    VkDevice device;
    VkBuffer buffers[VULKAN_MAX_ARGUMENTS];
    VkDeviceMemory memories[VULKAN_MAX_ARGUMENTS];
    void *mappings[VULKAN_MAX_ARGUMENTS];
    VkDescriptorSetLayout set_layouts[MAX_SETS];
    VkDescriptorSet sets[MAX_SETS];
    VkDescriptorPool descriptors;
    VkPipelineLayout layout;
    VkShaderModule shader;
    VkPipeline pipeline;
    VkCommandPool commands;
} run;

/* It takes every feature that the device has, robust buffer access included. */
static bool open_peer(vulkan_peer *peer) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo library = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &application};
    VkInstance instance;
    VkPhysicalDevice chip;
    uint32_t count = 1;
    if (vkCreateInstance(&library, NULL, &instance) ||
        vkEnumeratePhysicalDevices(instance, &count, &chip) < 0 || !count)
        return false;

    VkPhysicalDeviceVulkan13Features v13 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
    VkPhysicalDeviceVulkan12Features v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                            .pNext = &v13};
    VkPhysicalDeviceVulkan11Features v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                            .pNext = &v12};
    VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                          .pNext = &v11};
    vkGetPhysicalDeviceFeatures2(chip, &features);
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features,
                                 .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    if (vkCreateDevice(chip, &device, NULL, &peer->device))
        return false;
    vkGetDeviceQueue(peer->device, 0, 0, &peer->queue);

    VkPhysicalDeviceMemoryProperties memory; /* Vulkan promises a coherent type. */
    vkGetPhysicalDeviceMemoryProperties(chip, &memory);
    while (!(memory.memoryTypes[peer->host_memory_type].propertyFlags &
             VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        peer->host_memory_type++;
    return true;
}

static VkDescriptorType descriptor_type(const keel_parameter *parameter) {
    return parameter->kind == KEEL_PARAMETER_UNIFORM ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                                     : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

static bool make_sets(run *r, const vulkan_argument *arguments, size_t count) {
    for (uint32_t set = 0; set < MAX_SETS; set++) {
        VkDescriptorSetLayoutBinding bindings[VULKAN_MAX_ARGUMENTS];
        VkDescriptorSetLayoutCreateInfo layout = {
            VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .pBindings = bindings};
        for (size_t i = 0; i < count; i++) {
            const keel_parameter *parameter = arguments[i].parameter;
            if (parameter->group >= MAX_SETS)
                return false;
            if (parameter->kind != KEEL_PARAMETER_BYTES && parameter->group == set)
                bindings[layout.bindingCount++] =
                    (VkDescriptorSetLayoutBinding){parameter->binding, descriptor_type(parameter),
                                                   1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        }
        if (vkCreateDescriptorSetLayout(r->device, &layout, NULL, &r->set_layouts[set]))
            return false;
    }
    VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, VULKAN_MAX_ARGUMENTS},
                                    {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VULKAN_MAX_ARGUMENTS}};
    VkDescriptorPoolCreateInfo pool = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, NULL, 0, MAX_SETS, COUNT_OF(sizes), sizes};
    if (vkCreateDescriptorPool(r->device, &pool, NULL, &r->descriptors))
        return false;
    VkDescriptorSetAllocateInfo sets = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                        r->descriptors, MAX_SETS, r->set_layouts};
    return !vkAllocateDescriptorSets(r->device, &sets, r->sets);
}

static bool make_buffer(run *r, uint32_t memory_type, const vulkan_argument *argument, size_t i) {
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = argument->size_bytes,
                                 .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                          VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    if (vkCreateBuffer(r->device, &buffer, NULL, &r->buffers[i]))
        return false;
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(r->device, r->buffers[i], &needs);
    VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                   memory_type};
    if (vkAllocateMemory(r->device, &memory, NULL, &r->memories[i]) ||
        vkBindBufferMemory(r->device, r->buffers[i], r->memories[i], 0) ||
        vkMapMemory(r->device, r->memories[i], 0, VK_WHOLE_SIZE, 0, &r->mappings[i]))
        return false;
    memcpy(r->mappings[i], argument->bytes, argument->size_bytes);

    const keel_parameter *parameter = argument->parameter;
    VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  NULL,
                                  r->sets[parameter->group],
                                  parameter->binding,
                                  0,
                                  1,
                                  descriptor_type(parameter),
                                  .pBufferInfo =
                                      &(VkDescriptorBufferInfo){r->buffers[i], 0, VK_WHOLE_SIZE}};
    vkUpdateDescriptorSets(r->device, 1, &write, 0, NULL);
    return true;
}

static bool make_pipeline(run *r, const keel_source *spirv, const char *entry) {
    VkPushConstantRange push = {VK_SHADER_STAGE_COMPUTE_BIT, 0, PUSH_BYTES};
    VkPipelineLayoutCreateInfo layout = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, NULL, 0, MAX_SETS, r->set_layouts, 1, &push};
    VkShaderModuleCreateInfo shader = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, NULL, 0,
                                       spirv->size, spirv->data};
    if (vkCreatePipelineLayout(r->device, &layout, NULL, &r->layout) ||
        vkCreateShaderModule(r->device, &shader, NULL, &r->shader))
        return false;
    VkComputePipelineCreateInfo pipeline = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .layout = r->layout,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, NULL, 0,
                  VK_SHADER_STAGE_COMPUTE_BIT, r->shader, entry, NULL}};
    return !vkCreateComputePipelines(r->device, NULL, 1, &pipeline, NULL, &r->pipeline);
}

static bool dispatch(run *r, VkQueue queue, const vulkan_argument *push) {
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    if (vkCreateCommandPool(r->device, &pool, NULL, &r->commands))
        return false;
    VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandPool = r->commands, .commandBufferCount = 1};
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer list;
    if (vkAllocateCommandBuffers(r->device, &one, &list) || vkBeginCommandBuffer(list, &begin))
        return false;
    vkCmdBindPipeline(list, VK_PIPELINE_BIND_POINT_COMPUTE, r->pipeline);
    vkCmdBindDescriptorSets(list, VK_PIPELINE_BIND_POINT_COMPUTE, r->layout, 0, MAX_SETS, r->sets,
                            0, NULL);
    if (push)
        vkCmdPushConstants(list, r->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           MIN(push->size_bytes, PUSH_BYTES), push->bytes);
    vkCmdDispatch(list, 1, 1, 1);
    VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(list, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0,
                         1, &to_host, 0, NULL, 0, NULL);
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                           .pCommandBuffers = &list};
    return !vkEndCommandBuffer(list) && !vkQueueSubmit(queue, 1, &submit, NULL) &&
           !vkQueueWaitIdle(queue);
}

static void release(const run *r) {
    vkDestroyCommandPool(r->device, r->commands, NULL);
    vkDestroyPipeline(r->device, r->pipeline, NULL);
    vkDestroyShaderModule(r->device, r->shader, NULL);
    vkDestroyPipelineLayout(r->device, r->layout, NULL);
    vkDestroyDescriptorPool(r->device, r->descriptors, NULL);
    for (size_t i = 0; i < MAX_SETS; i++)
        vkDestroyDescriptorSetLayout(r->device, r->set_layouts[i], NULL);
    for (size_t i = 0; i < VULKAN_MAX_ARGUMENTS; i++) {
        vkDestroyBuffer(r->device, r->buffers[i], NULL);
        vkFreeMemory(r->device, r->memories[i], NULL);
    }
}

keel_status vulkan_run(vulkan_peer **peer, const keel_source *spirv, const char *entry,
                       const vulkan_argument *arguments, size_t count, keel_error *err) {
    if (!*peer && (*peer = calloc(1, sizeof **peer)) && !open_peer(*peer))
        (*peer)->device = NULL;
    if (!*peer || !(*peer)->device)
        return error_set(err, KEEL_NO_DEVICE, "there is no Vulkan 1.3 device");

    run r = {.device = (*peer)->device};
    const vulkan_argument *push = NULL;
    bool works = make_sets(&r, arguments, count);
    for (size_t i = 0; works && i < count; i++) {
        if (arguments[i].parameter->kind == KEEL_PARAMETER_BYTES)
            push = &arguments[i];
        else
            works = make_buffer(&r, (*peer)->host_memory_type, &arguments[i], i);
    }
    works = works && make_pipeline(&r, spirv, entry) && dispatch(&r, (*peer)->queue, push);
    for (size_t i = 0; works && i < count; i++)
        if (r.mappings[i])
            memcpy(arguments[i].bytes, r.mappings[i], arguments[i].size_bytes);
    release(&r);
    return works ? KEEL_OK : error_set(err, KEEL_DEVICE_ERROR, "Vulkan refused a call");
}

#else

#define IGNORED __attribute__((unused))

keel_status vulkan_run(IGNORED vulkan_peer **peer, IGNORED const keel_source *spirv,
                       IGNORED const char *entry, IGNORED const vulkan_argument *arguments,
                       IGNORED size_t count, keel_error *err) {
    return error_set(err, KEEL_NO_DEVICE, "this build has no Vulkan peer; install libvulkan-dev");
}

#endif
