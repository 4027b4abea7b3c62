/* A device's identity and limits. Those of graphics and images are all zero. */
#include <stdio.h>

#include "base/map.h"
#include "icd/features.h"

enum {
    NVIDIA_VENDOR = 0x10de,
    AMD_VENDOR = 0x1002,
    MAX_GROUP_DEPTH = 64,
    MAX_UNIFORM_BYTES = 1 << 16
};
enum { MANY = 1 << 20 }; /* Where only the host's memory sets a limit. */

typedef struct properties {
    VkPhysicalDeviceProperties v10;
    VkPhysicalDeviceVulkan11Properties v11;
    VkPhysicalDeviceVulkan12Properties v12;
    VkPhysicalDeviceVulkan13Properties v13;
    VkPhysicalDevicePipelineRobustnessPropertiesEXT robustness;
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV sm;
    uint32_t max_push_descriptors;
    VkDeviceSize import_alignment;
    struct {
        uint32_t descriptors;
        VkDeviceSize allocation_bytes;
    } maintenance3;
} properties;

#define RUN(type, first, last) ICD_EXCERPT(properties, type, first, last)
#define ONE(type, member) RUN(type, member, member)

static const icd_excerpt EXCERPTS[] = {
    ONE(PROPERTIES_2, v10),
    RUN(VULKAN_1_1_PROPERTIES, v11.deviceUUID, v11.maxMemoryAllocationSize),
    RUN(ID_PROPERTIES, v11.deviceUUID, v11.deviceLUIDValid),
    RUN(SUBGROUP_PROPERTIES, v11.subgroupSize, v11.subgroupQuadOperationsInAllStages),
    ONE(POINT_CLIPPING_PROPERTIES, v11.pointClippingBehavior),
    RUN(MULTIVIEW_PROPERTIES, v11.maxMultiviewViewCount, v11.maxMultiviewInstanceIndex),
    ONE(PROTECTED_MEMORY_PROPERTIES, v11.protectedNoFault),
    ONE(MAINTENANCE_3_PROPERTIES, maintenance3),
    RUN(VULKAN_1_2_PROPERTIES, v12.driverID, v12.framebufferIntegerColorSampleCounts),
    RUN(DRIVER_PROPERTIES, v12.driverID, v12.conformanceVersion),
    RUN(FLOAT_CONTROLS_PROPERTIES, v12.denormBehaviorIndependence,
        v12.shaderRoundingModeRTZFloat64),
    RUN(DESCRIPTOR_INDEXING_PROPERTIES, v12.maxUpdateAfterBindDescriptorsInAllPools,
        v12.maxDescriptorSetUpdateAfterBindInputAttachments),
    RUN(DEPTH_STENCIL_RESOLVE_PROPERTIES, v12.supportedDepthResolveModes, v12.independentResolve),
    RUN(SAMPLER_FILTER_MINMAX_PROPERTIES, v12.filterMinmaxSingleComponentFormats,
        v12.filterMinmaxImageComponentMapping),
    ONE(TIMELINE_SEMAPHORE_PROPERTIES, v12.maxTimelineSemaphoreValueDifference),
    RUN(VULKAN_1_3_PROPERTIES, v13.minSubgroupSize, v13.maxBufferSize),
    RUN(SUBGROUP_SIZE_CONTROL_PROPERTIES, v13.minSubgroupSize, v13.requiredSubgroupSizeStages),
    RUN(INLINE_UNIFORM_BLOCK_PROPERTIES, v13.maxInlineUniformBlockSize,
        v13.maxDescriptorSetUpdateAfterBindInlineUniformBlocks),
    RUN(SHADER_INTEGER_DOT_PRODUCT_PROPERTIES, v13.integerDotProduct8BitUnsignedAccelerated,
        v13.integerDotProductAccumulatingSaturating64BitMixedSignednessAccelerated),
    RUN(TEXEL_BUFFER_ALIGNMENT_PROPERTIES, v13.storageTexelBufferOffsetAlignmentBytes,
        v13.uniformTexelBufferOffsetSingleTexelAlignment),
    ONE(MAINTENANCE_4_PROPERTIES, v13.maxBufferSize),
    RUN(PIPELINE_ROBUSTNESS_PROPERTIES_EXT, robustness.defaultRobustnessStorageBuffers,
        robustness.defaultRobustnessImages),
    ONE(PUSH_DESCRIPTOR_PROPERTIES_KHR, max_push_descriptors),
    ONE(EXTERNAL_MEMORY_HOST_PROPERTIES_EXT, import_alignment),
    RUN(SHADER_SM_BUILTINS_PROPERTIES_NV, sm.shaderSMCount, sm.shaderWarpsPerSM),
};

static void derive_uuid(uint8_t uuid[VK_UUID_SIZE], const char *first, const char *second) {
    uint64_t halves[] = {hash_bytes(first, strlen(first)), hash_bytes(second, strlen(second))};
    memcpy(uuid, halves, sizeof halves);
}

/* A card has the UUID that other drivers give it, so that clients can tell that it is the same. */
static void read_uuid(uint8_t uuid[VK_UUID_SIZE], const keel_device_info *info) {
    derive_uuid(uuid, info->id, info->name);
    const char *at = strchr(info->uuid, '-');
    for (unsigned i = 0; at && i < VK_UUID_SIZE; i++, at += 2) {
        at += *at == '-';
        uuid[i] = (uint8_t)strtoul((const char[]){at[0], at[1], 0}, NULL, 16);
    }
}

static VkPhysicalDeviceLimits limits_of(const keel_device_info *info) {
    uint32_t threads = info->max_group_threads;
    return (VkPhysicalDeviceLimits){
        .maxUniformBufferRange = MAX_UNIFORM_BYTES,
        .maxStorageBufferRange = UINT32_MAX,
        .maxPushConstantsSize = ICD_MAX_PUSH_BYTES,
        .maxMemoryAllocationCount = MANY,
        .bufferImageGranularity = 1,
        .maxBoundDescriptorSets = ICD_MAX_SETS,
        .maxPerStageDescriptorUniformBuffers = ICD_MAX_BUFFERS,
        .maxPerStageDescriptorStorageBuffers = ICD_MAX_BUFFERS,
        .maxPerStageResources = ICD_MAX_BUFFERS,
        .maxDescriptorSetUniformBuffers = ICD_MAX_BUFFERS,
        .maxDescriptorSetUniformBuffersDynamic = ICD_MAX_DYNAMIC_BUFFERS / 2,
        .maxDescriptorSetStorageBuffers = ICD_MAX_BUFFERS,
        .maxDescriptorSetStorageBuffersDynamic = ICD_MAX_DYNAMIC_BUFFERS / 2,
        .maxComputeSharedMemorySize = info->max_shared_bytes,
        .maxComputeWorkGroupCount = {info->max_groups[0], info->max_groups[1], info->max_groups[2]},
        .maxComputeWorkGroupInvocations = threads,
        .maxComputeWorkGroupSize = {threads, threads, MAX_GROUP_DEPTH},
        .minMemoryMapAlignment = ICD_BUFFER_ALIGN,
        .minTexelBufferOffsetAlignment = ICD_BUFFER_ALIGN,
        .minUniformBufferOffsetAlignment = ICD_BUFFER_ALIGN,
        .minStorageBufferOffsetAlignment = 16,
        .timestampComputeAndGraphics = true,
        .timestampPeriod = 1,
        .discreteQueuePriorities = 2,
        .optimalBufferCopyOffsetAlignment = 1,
        .optimalBufferCopyRowPitchAlignment = 1,
        .nonCoherentAtomSize = 1,
    };
}

void icd_get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *out) {
    const keel_device_info *info = &physical->info;
    *out = (VkPhysicalDeviceProperties){
        .apiVersion = VK_API_VERSION_1_3,
        .driverVersion = VK_MAKE_VERSION(KEEL_MAJOR, KEEL_MINOR, KEEL_PATCH),
        .vendorID = icd_is_cpu(physical)                        ? 0
                    : starts_with(physical->info.target, "gfx") ? AMD_VENDOR
                                                                : NVIDIA_VENDOR,
        .deviceType = icd_is_cpu(physical) ? VK_PHYSICAL_DEVICE_TYPE_CPU
                                           : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
        .limits = limits_of(info),
    };
    if (physical->is_for_wgpu) /* It holds the buffers of every stage to this. */
        out->limits.maxFragmentCombinedOutputResources = ICD_MAX_BUFFERS;
    snprintf(out->deviceName, sizeof out->deviceName, "%s (keel %s)", info->name, info->id);
    derive_uuid(out->pipelineCacheUUID, "keel " KEEL_VERSION, info->target);
}

void icd_write_cache_header(VkPhysicalDevice physical, VkPipelineCacheHeaderVersionOne *header) {
    VkPhysicalDeviceProperties own;
    icd_get_properties(physical, &own);
    *header =
        (VkPipelineCacheHeaderVersionOne){sizeof *header, VK_PIPELINE_CACHE_HEADER_VERSION_ONE,
                                          .vendorID = own.vendorID, .deviceID = own.deviceID};
    memcpy(header->pipelineCacheUUID, own.pipelineCacheUUID, VK_UUID_SIZE);
}

static const VkPhysicalDeviceVulkan12Properties VULKAN_12 = {
    .driverName = "keel",
    .driverInfo = KEEL_VERSION,
    .denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL,
    .roundingModeIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL,
    .shaderSignedZeroInfNanPreserveFloat16 = true,
    .shaderSignedZeroInfNanPreserveFloat32 = true,
    .shaderSignedZeroInfNanPreserveFloat64 = true,
    .shaderDenormPreserveFloat16 = true,
    .shaderDenormPreserveFloat32 = true,
    .shaderDenormPreserveFloat64 = true,
    .shaderDenormFlushToZeroFloat32 = true,
    .shaderRoundingModeRTEFloat16 = true,
    .shaderRoundingModeRTEFloat32 = true,
    .shaderRoundingModeRTEFloat64 = true,
    .shaderRoundingModeRTZFloat32 = true,
    .shaderRoundingModeRTZFloat64 = true,
    /* These also bound the sets that are not updated after binding. */
    .maxPerStageDescriptorUpdateAfterBindUniformBuffers = ICD_MAX_BUFFERS,
    .maxPerStageDescriptorUpdateAfterBindStorageBuffers = ICD_MAX_BUFFERS,
    .maxPerStageUpdateAfterBindResources = ICD_MAX_BUFFERS,
    .maxDescriptorSetUpdateAfterBindUniformBuffers = ICD_MAX_BUFFERS,
    .maxDescriptorSetUpdateAfterBindUniformBuffersDynamic = ICD_MAX_DYNAMIC_BUFFERS / 2,
    .maxDescriptorSetUpdateAfterBindStorageBuffers = ICD_MAX_BUFFERS,
    .maxDescriptorSetUpdateAfterBindStorageBuffersDynamic = ICD_MAX_DYNAMIC_BUFFERS / 2,
    .maxTimelineSemaphoreValueDifference = UINT64_MAX,
};

void icd_get_properties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *out) {
    const keel_device_info *info = &physical->info;
    bool has_dot = !icd_is_cpu(physical);
    properties all = {
        .v11 = {.subgroupSize = info->subgroup_size,
                .subgroupSupportedStages = VK_SHADER_STAGE_COMPUTE_BIT,
                .subgroupSupportedOperations = 2 * VK_SUBGROUP_FEATURE_QUAD_BIT - 1,
                .maxPerSetDescriptors = MANY,
                .maxMemoryAllocationSize = info->memory_bytes},
        .v12 = VULKAN_12,
        .v13 = {.minSubgroupSize = info->subgroup_size,
                .maxSubgroupSize = info->subgroup_size,
                .maxComputeWorkgroupSubgroups = info->max_group_threads / info->subgroup_size,
                .requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT,
                .integerDotProduct4x8BitPackedUnsignedAccelerated = has_dot,
                .integerDotProduct4x8BitPackedSignedAccelerated = has_dot,
                .integerDotProduct4x8BitPackedMixedSignednessAccelerated = has_dot,
                .maxBufferSize = info->memory_bytes},
        .robustness =
            {.defaultRobustnessStorageBuffers = VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED_EXT,
             .defaultRobustnessUniformBuffers = VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED_EXT,
             .defaultRobustnessVertexInputs = VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED_EXT,
             .defaultRobustnessImages = VK_PIPELINE_ROBUSTNESS_IMAGE_BEHAVIOR_DISABLED_EXT},
        .sm = {.shaderSMCount = info->processors, .shaderWarpsPerSM = info->processor_subgroups},
        .max_push_descriptors = ICD_MAX_PUSH_DESCRIPTORS,
        .import_alignment = ICD_IMPORT_ALIGN,
        .maintenance3 = {MANY, info->memory_bytes},
    };
    icd_get_properties(physical, &all.v10);
    all.v12.conformanceVersion.major = physical->is_for_wgpu;
    read_uuid(all.v11.deviceUUID, info);
    derive_uuid(all.v11.driverUUID, "keel", KEEL_VERSION);
    icd_copy_excerpts(&all, EXCERPTS, COUNT_OF(EXCERPTS), out);
}
