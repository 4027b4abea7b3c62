/* A Vulkan client for tests, which goes through the Khronos loader and its validation layer. */
#pragma once

#include <vulkan/vulkan.h>

#include "support/test.h"

#define VK(type, name, ...) ((type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define assert_vk(call) assert_int_equal(call, VK_SUCCESS)

enum { WORDS = 256, THREADS = 64, PUSH_BYTES = 16, MAX_OBJECTS = 16 };
#define PATIENCE_NS 20000000000ULL

typedef struct driver {
    const char *manifest;
    const char *keel_device; /* NULL for another driver. */
    bool skips_validation;
} driver;

typedef struct buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    uint32_t *words; /* NULL for device memory. */
} buffer;

typedef struct layout {
    VkDescriptorSetLayout set;
    VkPipelineLayout pipeline;
} layout;

/* It owns all that the functions below make. */
typedef struct client {
    const driver *driver;
    VkInstance instance;
    VkDebugUtilsMessengerEXT messenger;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queues[2]; /* The same one twice, if the driver has no more. */
    VkCommandPool command_pool;
    VkDescriptorPool descriptor_pool;
    VkCommandBuffer commands; /* It has been begun. */
    unsigned complaints;
    bool has_sm_builtins;

    buffer buffers[MAX_OBJECTS];
    layout layouts[MAX_OBJECTS];
    VkPipeline pipelines[MAX_OBJECTS];
    VkFence fences[MAX_OBJECTS];
    VkSemaphore semaphores[MAX_OBJECTS];
    unsigned buffer_count, layout_count, pipeline_count, fence_count, semaphore_count;
} client;

/* With every feature that the device has. */
client *client_open(const driver *which, bool is_robust);
/* Fails if the validation layer complained. */
void client_close(client *c);

#define CLIENT_FUNCTION(c, name) ((PFN_##name)vkGetDeviceProcAddr((c)->device, #name))

/* WORDS words, which lie past the start of their memory. If mapped, word i holds i. */
buffer client_buffer(client *c, bool is_mapped);
layout client_layout(client *c, const VkDescriptorSetLayoutBinding *bindings, uint32_t count,
                     VkDescriptorSetLayoutCreateFlags flags);
/* So many storage buffers, at bindings from 0. */
layout client_plain_layout(client *c, uint32_t count, VkDescriptorSetLayoutCreateFlags flags);
VkDescriptorSet client_set(client *c, layout from);
VkWriteDescriptorSet client_write(VkDescriptorSet set, uint32_t binding, VkDescriptorType type,
                                  const VkDescriptorBufferInfo *ranges, uint32_t count);

typedef struct shader {
    const char *glsl;
    const VkSpecializationInfo *constants;
    VkPipelineCache cache;
    VkPipelineCreateFlags flags;
} shader;

VkResult client_pipeline(client *c, layout from, shader s, VkPipeline *out);
/* Binds a new pipeline and a set of the whole buffers. */
layout client_bind(client *c, VkCommandBuffer commands, shader s, const buffer *buffers,
                   uint32_t count);

VkCommandBuffer client_begin(client *c, VkCommandBufferLevel level);
void client_barrier(VkCommandBuffer commands);
VkFence client_fence(client *c, VkFenceCreateFlags flags);
VkSemaphore client_semaphore(client *c, VkSemaphoreType type);
/* Ends `c->commands`, runs them and waits. */
VkResult client_run(client *c);
