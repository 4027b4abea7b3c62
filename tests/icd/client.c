#include "icd/client.h"

#include <stdlib.h>

#include "base/util.h"
#include "support/spirv.h"

enum { LEAD_BYTES = 512 };

/* Mesa's drivers make a table as they start, and never free it. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define WATCH_LEAKS(c, on)                                                                         \
    ((c)->driver->keel_device ? (void)0 : (on) ? __lsan_enable() : __lsan_disable())
#else
#define WATCH_LEAKS(c, on) ((void)0)
#endif

static VkBool32 complain(__attribute__((unused)) VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                         __attribute__((unused)) VkDebugUtilsMessageTypeFlagsEXT types,
                         const VkDebugUtilsMessengerCallbackDataEXT *data, void *context) {
    print_error("%s\n", data->pMessage);
    ((client *)context)->complaints++;
    return false;
}

static void create_instance(client *c) {
    setenv("VK_DRIVER_FILES", c->driver->manifest, true);
    setenv("KEEL_DEVICE", c->driver->keel_device ? c->driver->keel_device : "", true);
    const char *layer = "VK_LAYER_KHRONOS_validation", *extension = "VK_EXT_debug_utils";
    VkApplicationInfo app =
        VK(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3);
    VkInstanceCreateInfo info =
        VK(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = &app,
           .enabledLayerCount = !c->driver->skips_validation, .ppEnabledLayerNames = &layer,
           .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension);
    VkResult result = vkCreateInstance(&info, NULL, &c->instance);
    if (result == VK_ERROR_LAYER_NOT_PRESENT && !getenv("CI")) {
        print_message("not validated: vulkan-validationlayers is not installed\n");
        info.enabledLayerCount = 0;
        result = vkCreateInstance(&info, NULL, &c->instance);
    }
    assert_vk(result);
    VkDebugUtilsMessengerCreateInfoEXT listener =
        VK(VkDebugUtilsMessengerCreateInfoEXT, DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
           .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT |
                              VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT,
           .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
           .pfnUserCallback = complain, .pUserData = c);
    assert_vk(((PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
        c->instance, "vkCreateDebugUtilsMessengerEXT"))(c->instance, &listener, NULL,
                                                        &c->messenger));
    assert_vk(vkEnumeratePhysicalDevices(c->instance, &(uint32_t){1}, &c->physical));
}

static void create_device(client *c, bool is_robust) {
    VkPhysicalDeviceShaderSMBuiltinsFeaturesNV sm = VK(
        VkPhysicalDeviceShaderSMBuiltinsFeaturesNV, PHYSICAL_DEVICE_SHADER_SM_BUILTINS_FEATURES_NV);
    VkPhysicalDeviceVulkan13Features v13 =
        VK(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .pNext = &sm);
    VkPhysicalDeviceVulkan12Features v12 =
        VK(VkPhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = &v13);
    VkPhysicalDeviceVulkan11Features v11 =
        VK(VkPhysicalDeviceVulkan11Features, PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &v12);
    VkPhysicalDeviceFeatures2 features =
        VK(VkPhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2, .pNext = &v11);
    vkGetPhysicalDeviceFeatures2(c->physical, &features);
    features.features.robustBufferAccess = is_robust;

    VkQueueFamilyProperties family;
    vkGetPhysicalDeviceQueueFamilyProperties(c->physical, &(uint32_t){0}, NULL);
    vkGetPhysicalDeviceQueueFamilyProperties(c->physical, &(uint32_t){1}, &family);
    VkDeviceQueueCreateInfo queues =
        VK(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
           .queueCount = MIN(family.queueCount, 2), .pQueuePriorities = (float[]){1, 1});
    const char *extensions[] = {"VK_KHR_push_descriptor", "VK_EXT_external_memory_host",
                                "VK_NV_shader_sm_builtins"};
    c->has_sm_builtins = sm.shaderSMBuiltins;
    v13.pNext = c->has_sm_builtins ? &sm : NULL;
    assert_vk(
        vkCreateDevice(c->physical,
                       &VK(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = &features,
                           .queueCreateInfoCount = 1, .pQueueCreateInfos = &queues,
                           .enabledExtensionCount = COUNT_OF(extensions) - !c->has_sm_builtins,
                           .ppEnabledExtensionNames = extensions),
                       NULL, &c->device));
    for (uint32_t i = 0; i < COUNT_OF(c->queues); i++)
        vkGetDeviceQueue(c->device, 0, i % queues.queueCount, &c->queues[i]);
}

client *client_open(const driver *which, bool is_robust) {
    client *c = calloc(1, sizeof *c);
    c->driver = which;
    WATCH_LEAKS(c, false);
    create_instance(c);
    WATCH_LEAKS(c, true);
    create_device(c, is_robust);
    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 4 * MAX_OBJECTS},
                                          {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, MAX_OBJECTS},
                                          {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, MAX_OBJECTS}};
    assert_vk(vkCreateDescriptorPool(c->device,
                                     &VK(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
                                         .maxSets = MAX_OBJECTS, .poolSizeCount = COUNT_OF(sizes),
                                         .pPoolSizes = sizes),
                                     NULL, &c->descriptor_pool));
    assert_vk(vkCreateCommandPool(c->device, &VK(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO),
                                  NULL, &c->command_pool));
    c->commands = client_begin(c, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    return c;
}

void client_close(client *c) {
    vkDeviceWaitIdle(c->device);
    vkDestroyCommandPool(c->device, c->command_pool, NULL);
    vkDestroyDescriptorPool(c->device, c->descriptor_pool, NULL);
    for (unsigned i = 0; i < MAX_OBJECTS; i++) {
        vkDestroyBuffer(c->device, c->buffers[i].handle, NULL);
        vkFreeMemory(c->device, c->buffers[i].memory, NULL);
        vkDestroyDescriptorSetLayout(c->device, c->layouts[i].set, NULL);
        vkDestroyPipelineLayout(c->device, c->layouts[i].pipeline, NULL);
        vkDestroyPipeline(c->device, c->pipelines[i], NULL);
        vkDestroyFence(c->device, c->fences[i], NULL);
        vkDestroySemaphore(c->device, c->semaphores[i], NULL);
    }
    vkDestroyDevice(c->device, NULL);
    ((PFN_vkDestroyDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
        c->instance, "vkDestroyDebugUtilsMessengerEXT"))(c->instance, c->messenger, NULL);
    vkDestroyInstance(c->instance, NULL);
    unsigned complaints = c->complaints;
    free(c);
    assert_int_equal(complaints, 0);
}

/* ---- Buffers and descriptors ---- */

static uint32_t find_memory_type(const client *c, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(c->physical, &memory);
    uint32_t type = 0;
    while ((memory.memoryTypes[type].propertyFlags & flags) != flags)
        assert_true(++type < memory.memoryTypeCount);
    return type;
}

buffer client_buffer(client *c, bool is_mapped) {
    buffer *b = &c->buffers[c->buffer_count++];
    VkBufferUsageFlags usage =
        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
        VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
        VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    assert_vk(vkCreateBuffer(c->device,
                             &VK(VkBufferCreateInfo, BUFFER_CREATE_INFO,
                                 .size = WORDS * sizeof(uint32_t), .usage = usage),
                             NULL, &b->handle));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(c->device, b->handle, &needs);
    VkMemoryAllocateFlagsInfo flags = VK(VkMemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO,
                                         .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT);
    uint32_t type = find_memory_type(c, is_mapped ? VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
                                                  : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    assert_vk(
        vkAllocateMemory(c->device,
                         &VK(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .pNext = &flags,
                             .allocationSize = LEAD_BYTES + needs.size, .memoryTypeIndex = type),
                         NULL, &b->memory));
    assert_vk(vkBindBufferMemory(c->device, b->handle, b->memory, LEAD_BYTES));
    if (is_mapped)
        assert_vk(
            vkMapMemory(c->device, b->memory, LEAD_BYTES, VK_WHOLE_SIZE, 0, (void **)&b->words));
    for (uint32_t i = 0; b->words && i < WORDS; i++)
        b->words[i] = i;
    return *b;
}

layout client_layout(client *c, const VkDescriptorSetLayoutBinding *bindings, uint32_t count,
                     VkDescriptorSetLayoutCreateFlags flags) {
    layout *l = &c->layouts[c->layout_count++];
    assert_vk(vkCreateDescriptorSetLayout(c->device,
                                          &VK(VkDescriptorSetLayoutCreateInfo,
                                              DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .flags = flags,
                                              .bindingCount = count, .pBindings = bindings),
                                          NULL, &l->set));
    VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, PUSH_BYTES};
    assert_vk(vkCreatePipelineLayout(
        c->device,
        &VK(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
            .pSetLayouts = &l->set, .pushConstantRangeCount = 1, .pPushConstantRanges = &range),
        NULL, &l->pipeline));
    return *l;
}

layout client_plain_layout(client *c, uint32_t count, VkDescriptorSetLayoutCreateFlags flags) {
    VkDescriptorSetLayoutBinding bindings[MAX_OBJECTS];
    for (uint32_t i = 0; i < count; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    return client_layout(c, bindings, count, flags);
}

VkDescriptorSet client_set(client *c, layout from) {
    VkDescriptorSet set;
    assert_vk(
        vkAllocateDescriptorSets(c->device,
                                 &VK(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                                     .descriptorPool = c->descriptor_pool, .descriptorSetCount = 1,
                                     .pSetLayouts = &from.set),
                                 &set));
    return set;
}

VkWriteDescriptorSet client_write(VkDescriptorSet set, uint32_t binding, VkDescriptorType type,
                                  const VkDescriptorBufferInfo *ranges, uint32_t count) {
    return VK(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = binding,
              .descriptorCount = count, .descriptorType = type, .pBufferInfo = ranges);
}

/* ---- Pipelines ---- */

VkResult client_pipeline(client *c, layout from, shader s, VkPipeline *out) {
    keel_source code = spirv_build(SPIRV_GLSLANG, s.glsl);
    VkShaderModule module;
    assert_vk(vkCreateShaderModule(c->device,
                                   &VK(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO,
                                       .codeSize = code.size, .pCode = code.data),
                                   NULL, &module));
    free((void *)code.data);
    VkComputePipelineCreateInfo info =
        VK(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .flags = s.flags,
           .stage = VK(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
                       .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = "main",
                       .pSpecializationInfo = s.constants),
           .layout = from.pipeline);
    VkResult result = vkCreateComputePipelines(c->device, s.cache, 1, &info, NULL, out);
    vkDestroyShaderModule(c->device, module, NULL);
    c->pipelines[c->pipeline_count++] = *out;
    return result;
}

layout client_bind(client *c, VkCommandBuffer commands, shader s, const buffer *buffers,
                   uint32_t count) {
    layout plain = client_plain_layout(c, count, 0);
    VkPipeline pipeline;
    assert_vk(client_pipeline(c, plain, s, &pipeline));
    VkDescriptorSet set = client_set(c, plain);
    VkDescriptorBufferInfo ranges[MAX_OBJECTS];
    for (uint32_t i = 0; i < count; i++)
        ranges[i] = (VkDescriptorBufferInfo){buffers[i].handle, 0, VK_WHOLE_SIZE};
    /* One write, which runs on through the bindings. */
    VkWriteDescriptorSet write =
        client_write(set, 0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, ranges, count);
    vkUpdateDescriptorSets(c->device, 1, &write, 0, NULL);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, plain.pipeline, 0, 1, &set, 0,
                            NULL);
    return plain;
}

/* ---- Commands ---- */

VkCommandBuffer client_begin(client *c, VkCommandBufferLevel level) {
    VkCommandBuffer commands;
    assert_vk(vkAllocateCommandBuffers(
        c->device,
        &VK(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
            .commandPool = c->command_pool, .level = level, .commandBufferCount = 1),
        &commands));
    assert_vk(vkBeginCommandBuffer(
        commands, &VK(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO,
                      .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                      .pInheritanceInfo =
                          &VK(VkCommandBufferInheritanceInfo, COMMAND_BUFFER_INHERITANCE_INFO))));
    return commands;
}

void client_barrier(VkCommandBuffer commands) {
    VkMemoryBarrier all =
        VK(VkMemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
           .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT);
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &all, 0, NULL, 0, NULL);
}

VkFence client_fence(client *c, VkFenceCreateFlags flags) {
    VkFence *fence = &c->fences[c->fence_count++];
    assert_vk(vkCreateFence(c->device, &VK(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = flags),
                            NULL, fence));
    return *fence;
}

VkSemaphore client_semaphore(client *c, VkSemaphoreType type) {
    VkSemaphore *semaphore = &c->semaphores[c->semaphore_count++];
    VkSemaphoreTypeCreateInfo kind =
        VK(VkSemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO, .semaphoreType = type);
    assert_vk(vkCreateSemaphore(c->device,
                                &VK(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = &kind),
                                NULL, semaphore));
    return *semaphore;
}

VkResult client_run(client *c) {
    client_barrier(c->commands);
    assert_vk(vkEndCommandBuffer(c->commands));
    VkFence done = client_fence(c, 0);
    assert_vk(vkQueueSubmit(
        c->queues[0], 1,
        &VK(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &c->commands),
        done));
    return vkWaitForFences(c->device, 1, &done, true, PATIENCE_NS);
}
