/* A Vulkan driver for compute, over keel's public API. These are its objects; each file lists the
 * entry points that it defines. As Vulkan asks, arguments are trusted to be valid. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <vulkan/vk_icd.h>
#include <vulkan/vulkan.h>

#include "base/util.h"
#include "keel/keel.h"

enum {
    ICD_MAX_DEVICES = 64,
    ICD_MAX_SETS = 8,
    ICD_MAX_BUFFERS = 256, /* That one kernel uses. */
    ICD_MAX_DYNAMIC_BUFFERS = 16,
    ICD_MAX_PUSH_DESCRIPTORS = 32,
    ICD_MAX_PUSH_BYTES = 256,
    ICD_QUEUES_PER_FAMILY = 4,
    ICD_BUFFER_ALIGN = 64,
    ICD_IMPORT_ALIGN = 4096,
};

typedef enum icd_family { ICD_COMPUTE_FAMILY, ICD_TRANSFER_FAMILY, ICD_FAMILIES } icd_family;

/* ---- Entry points ---- */

typedef struct icd_function {
    const char *name;
    PFN_vkVoidFunction function;
} icd_function;

/* The choice makes the compiler check the function's type. */
#define ICD_ENTRY(name, function)                                                                  \
    { #name, (PFN_vkVoidFunction)(true ? (function) : (PFN_##name)NULL) }

/* Each ends with an empty row. */
extern const icd_function ICD_INSTANCE[], ICD_CAPABILITIES[], ICD_DEVICE[], ICD_MEMORY[],
    ICD_DESCRIPTORS[], ICD_PIPELINES[], ICD_CACHES[], ICD_COMMAND_BUFFERS[], ICD_COMMANDS[],
    ICD_QUERIES[], ICD_SYNC[], ICD_QUEUES[];

/* ---- What they all need ---- */

/* Also prints the message, for which Vulkan has no place. */
VkResult icd_result(keel_status status, const keel_error *err);

/* The struct of that type in a chain, or NULL. */
void *icd_find(const void *chain, VkStructureType type);

#define icd_each_link(link, first)                                                                 \
    for (VkBaseOutStructure *link = (VkBaseOutStructure *)(first); link; link = link->pNext)

/* Answers a query that first asks how many items there are. */
VkResult icd_hand_out(const void *items, uint32_t item_count, size_t item_bytes, uint32_t *count,
                      void *out);

/* ---- Instances and devices. The loader keeps its table in the first word of each. ---- */

struct VkPhysicalDevice_T {
    VK_LOADER_DATA loader;
    keel_device_info info;
    _Atomic(keel_device *) opened; /* Since the listing, for the first VkDevice to take. */
    bool is_for_wgpu; /* It hides a device with no graphics queue, or no conformance version. */
};

struct VkInstance_T {
    VK_LOADER_DATA loader;
    struct VkPhysicalDevice_T devices[ICD_MAX_DEVICES];
    uint32_t device_count;
};

struct VkQueue_T {
    VK_LOADER_DATA loader;
    VkDevice device;
    keel_queue *queue;
    keel_point idle;
    pthread_t capturer; /* Of the last submit, if `is_capturing`. */
    bool is_capturing, may_be_busy;
};

struct VkDevice_T {
    VK_LOADER_DATA loader;
    VkPhysicalDevice physical;
    keel_device *device;
    bool is_robust, is_checked;
    const char *capture_folder;
    atomic_uint capture_count;
    keel_fence *never; /* Never signalled: a look at it tells whether the device is lost. */
    atomic_bool told_of_loss;
    struct VkQueue_T queues[ICD_FAMILIES][ICD_QUEUES_PER_FAMILY];
};

keel_status icd_open_device(const char *id, bool check, keel_device **out, keel_error *err);
/* Whether it can use the client's own memory. */
static inline bool icd_imports(VkPhysicalDevice physical) {
    return !starts_with(physical->info.driver, "nouveau");
}

static inline bool icd_is_cpu(VkPhysicalDevice physical) {
    return !strcmp(physical->info.target, "cpu");
}

/* Whether the device has each feature and extension that is asked for. */
VkResult icd_check_request(VkPhysicalDevice physical, const VkDeviceCreateInfo *info);
void icd_write_cache_header(VkPhysicalDevice physical, VkPipelineCacheHeaderVersionOne *header);
uint32_t icd_host_memory_type(VkPhysicalDevice physical);

/* ---- Memory ---- */

struct VkBuffer_T {
    keel_buffer *memory;
    uint64_t offset_bytes, size_bytes;
};

/* ---- Descriptors ---- */

typedef struct icd_binding {
    uint32_t number, count;
    uint32_t first;         /* Among the set's descriptors. */
    uint32_t first_dynamic; /* Among its dynamic offsets; UINT32_MAX if it takes none. */
} icd_binding;

/* Sets and pipeline layouts hold references, as they may outlive the handle. */
struct VkDescriptorSetLayout_T {
    atomic_uint references;
    uint32_t descriptor_count, dynamic_count, binding_count;
    icd_binding bindings[]; /* By number. */
};

typedef struct VkBuffer_T icd_descriptor; /* A range of memory too. */

struct VkDescriptorSet_T {
    VkDescriptorSetLayout layout;
    VkDescriptorSet next, *link; /* In its pool. */
    icd_descriptor descriptors[];
};

struct VkPipelineLayout_T {
    VkDescriptorSetLayout sets[ICD_MAX_SETS];
};

const icd_binding *icd_find_binding(VkDescriptorSetLayout layout, uint32_t number);
void icd_write_descriptors(VkDescriptorSetLayout layout, icd_descriptor *descriptors,
                           const VkWriteDescriptorSet *write);
void icd_apply_template(VkDescriptorSetLayout layout, icd_descriptor *descriptors,
                        VkDescriptorUpdateTemplate update, const void *data);

/* ---- Pipelines ---- */

struct VkShaderModule_T {
    size_t word_count;
    uint32_t words[];
};

/* Where a kernel's buffer is found. */
typedef struct icd_slot {
    const keel_parameter *parameter;
    uint32_t descriptor, dynamic; /* As in icd_binding. */
} icd_slot;

struct VkPipeline_T {
    keel_module *module;
    keel_kernel *kernel;
    const keel_entry *entry;
    VkShaderModule code; /* Specialised; kept only for captures. */
    uint32_t slot_count;
    icd_slot *slots;
};

/* Makes the given values the constants' defaults. */
bool icd_specialise(VkShaderModule code, const VkSpecializationInfo *values);

typedef struct icd_key {
    uint64_t code, entry, word_count, unchecked;
} icd_key;

/* The kernel container that was stored under the key, or no data. It lasts as long as the cache. */
keel_source icd_cache_find(VkPipelineCache cache, icd_key key);
void icd_cache_add(VkPipelineCache cache, icd_key key, const void *container, size_t size_bytes);

/* ---- Command buffers ---- */

typedef struct icd_capture icd_capture;

/* A command buffer is a run of lists, since it may take in those of secondary ones. */
typedef struct icd_part {
    keel_list *list;
    icd_capture *capture; /* Of the dispatch that the list starts with, or NULL. */
    bool is_borrowed;
} icd_part;

typedef struct icd_recording {
    VkResult result; /* The first failure. */
    keel_list *open_list;
    VkPipeline pipeline;
    const icd_descriptor *sets[ICD_MAX_SETS];
    uint32_t dynamic_offsets[ICD_MAX_SETS][ICD_MAX_DYNAMIC_BUFFERS];
    icd_descriptor pushed[ICD_MAX_PUSH_DESCRIPTORS];
    char push_bytes[ICD_MAX_PUSH_BYTES];
} icd_recording;

struct VkCommandBuffer_T {
    VK_LOADER_DATA loader;
    VkDevice device;
    VkCommandBuffer next, *link; /* In its pool. */
    icd_part *parts;
    uint32_t part_count, part_capacity;
    icd_recording now;
};

/* The list that takes the next command. NULL after a failure, which every keel call refuses. */
keel_list *icd_list(VkCommandBuffer commands);
void icd_add_part(VkCommandBuffer commands, icd_part part);
void icd_note(VkCommandBuffer commands, keel_status status, const keel_error *err);

/* Calls a keel_list function on the open list. vkEndCommandBuffer reports any failure. */
#define ICD_RECORD(commands, function, ...)                                                        \
    do {                                                                                           \
        keel_error failure;                                                                        \
        icd_note(commands, function(icd_list(commands), __VA_ARGS__, &failure), &failure);         \
    } while (0)

void icd_barrier(VkCommandBuffer commands);

/* ---- Fences and semaphores: a timeline, and the value that stands for "signalled" ---- */

struct VkFence_T {
    keel_point point;
};

struct VkSemaphore_T {
    keel_point point;
    bool is_timeline; /* Then each use brings its own value. */
};

/* As icd_result, but the cause of a loss is told only once. */
VkResult icd_device_result(VkDevice device, keel_status status, const keel_error *err);
VkResult icd_wait(VkDevice device, const keel_point *points, size_t count, keel_wait_mode mode,
                  uint64_t timeout_ns);
/* For a client that polls, and would otherwise do so for ever after a fault. */
VkResult icd_check_device(VkDevice device);
VkResult icd_wait_for_queue(VkQueue queue);

/* ---- KEEL_CAPTURE ---- */

icd_capture *icd_capture_new(VkPipeline pipeline, const keel_launch *launch);
/* The launch is the next thing that the device will run. */
keel_status icd_capture_save(VkDevice device, const icd_capture *capture, keel_error *err);
