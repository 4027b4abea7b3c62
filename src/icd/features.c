/* Features and extensions. All but one are the same on every device. */
#include "icd/features.h"

/* Those that became core are here because clients ask for them by name. */
static const VkExtensionProperties EXTENSIONS[] = {
    {"VK_EXT_external_memory_host", 1},
    {"VK_EXT_host_query_reset", 1},
    {"VK_EXT_pipeline_robustness", 1},
    {"VK_EXT_scalar_block_layout", 1},
    {"VK_EXT_shader_atomic_float", 1},
    {"VK_EXT_subgroup_size_control", 2},
    {"VK_KHR_16bit_storage", 1},
    {"VK_KHR_8bit_storage", 1},
    {"VK_KHR_bind_memory2", 1},
    {"VK_KHR_buffer_device_address", 1},
    {"VK_KHR_dedicated_allocation", 3},
    {"VK_KHR_descriptor_update_template", 1},
    {"VK_KHR_driver_properties", 1},
    {"VK_KHR_external_memory", 1},
    {"VK_KHR_get_memory_requirements2", 1},
    {"VK_KHR_maintenance1", 2},
    {"VK_KHR_maintenance3", 1},
    {"VK_KHR_maintenance4", 2},
    {"VK_KHR_push_descriptor", 2},
    {"VK_KHR_shader_atomic_int64", 1},
    {"VK_KHR_shader_float16_int8", 1},
    {"VK_KHR_shader_float_controls", 4},
    {"VK_KHR_shader_integer_dot_product", 1},
    {"VK_KHR_shader_non_semantic_info", 1},
    {"VK_KHR_shader_subgroup_extended_types", 1},
    {"VK_KHR_shader_subgroup_uniform_control_flow", 1},
    {"VK_KHR_spirv_1_4", 1},
    {"VK_KHR_storage_buffer_storage_class", 1},
    {"VK_KHR_synchronization2", 1},
    {"VK_KHR_timeline_semaphore", 2},
    {"VK_KHR_uniform_buffer_standard_layout", 1},
    {"VK_KHR_variable_pointers", 1},
    {"VK_KHR_vulkan_memory_model", 3},
    {"VK_KHR_workgroup_memory_explicit_layout", 1},
    {"VK_KHR_zero_initialize_workgroup_memory", 1},
    {"VK_NV_shader_sm_builtins", 1}, /* By this, llama.cpp splits small products to fill a card. */
};

/* The last is for a device that tells of its multiprocessors. */
static uint32_t count_extensions(VkPhysicalDevice physical) {
    return COUNT_OF(EXTENSIONS) - !physical->info.processor_subgroups;
}

typedef struct features {
    VkPhysicalDeviceFeatures v10;
    VkPhysicalDeviceVulkan11Features v11;
    VkPhysicalDeviceVulkan12Features v12;
    VkPhysicalDeviceVulkan13Features v13;
    VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomic;
    VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR layout;
    VkBool32 yes, sm_builtins;
} features;

static const features FEATURES = {
    .v10 = {.robustBufferAccess = true,
            .shaderUniformBufferArrayDynamicIndexing = true,
            .shaderStorageBufferArrayDynamicIndexing = true,
            .shaderFloat64 = true,
            .shaderInt64 = true,
            .shaderInt16 = true},
    .v11 = {.storageBuffer16BitAccess = true,
            .uniformAndStorageBuffer16BitAccess = true,
            .storagePushConstant16 = true,
            .variablePointersStorageBuffer = true,
            .variablePointers = true},
    .v12 = {.storageBuffer8BitAccess = true,
            .uniformAndStorageBuffer8BitAccess = true,
            .storagePushConstant8 = true,
            .shaderBufferInt64Atomics = true,
            .shaderSharedInt64Atomics = true,
            .shaderFloat16 = true,
            .shaderInt8 = true,
            .scalarBlockLayout = true,
            .uniformBufferStandardLayout = true,
            .shaderSubgroupExtendedTypes = true,
            .hostQueryReset = true,
            .timelineSemaphore = true,
            .bufferDeviceAddress = true,
            .vulkanMemoryModel = true,
            .vulkanMemoryModelDeviceScope = true,
            .subgroupBroadcastDynamicId = true},
    .v13 = {.pipelineCreationCacheControl = true,
            .subgroupSizeControl = true,
            .computeFullSubgroups = true,
            .synchronization2 = true,
            .shaderZeroInitializeWorkgroupMemory = true,
            .shaderIntegerDotProduct = true,
            .maintenance4 = true},
    .atomic = {.shaderBufferFloat32Atomics = true,
               .shaderBufferFloat32AtomicAdd = true,
               .shaderBufferFloat64Atomics = true,
               .shaderBufferFloat64AtomicAdd = true,
               .shaderSharedFloat32Atomics = true,
               .shaderSharedFloat32AtomicAdd = true,
               .shaderSharedFloat64Atomics = true,
               .shaderSharedFloat64AtomicAdd = true},
    .layout = {.workgroupMemoryExplicitLayout = true,
               .workgroupMemoryExplicitLayoutScalarBlockLayout = true,
               .workgroupMemoryExplicitLayout8BitAccess = true,
               .workgroupMemoryExplicitLayout16BitAccess = true},
    .yes = true,
};

#define RUN(type, first, last) ICD_EXCERPT(features, type, first, last)
#define ONE(type, member) RUN(type, member, member)

static const icd_excerpt EXCERPTS[] = {
    ONE(FEATURES_2, v10),
    RUN(VULKAN_1_1_FEATURES, v11.storageBuffer16BitAccess, v11.shaderDrawParameters),
    RUN(16BIT_STORAGE_FEATURES, v11.storageBuffer16BitAccess, v11.storageInputOutput16),
    RUN(MULTIVIEW_FEATURES, v11.multiview, v11.multiviewTessellationShader),
    RUN(VARIABLE_POINTERS_FEATURES, v11.variablePointersStorageBuffer, v11.variablePointers),
    ONE(PROTECTED_MEMORY_FEATURES, v11.protectedMemory),
    ONE(SAMPLER_YCBCR_CONVERSION_FEATURES, v11.samplerYcbcrConversion),
    ONE(SHADER_DRAW_PARAMETERS_FEATURES, v11.shaderDrawParameters),
    RUN(VULKAN_1_2_FEATURES, v12.samplerMirrorClampToEdge, v12.subgroupBroadcastDynamicId),
    RUN(8BIT_STORAGE_FEATURES, v12.storageBuffer8BitAccess, v12.storagePushConstant8),
    RUN(SHADER_ATOMIC_INT64_FEATURES, v12.shaderBufferInt64Atomics, v12.shaderSharedInt64Atomics),
    RUN(SHADER_FLOAT16_INT8_FEATURES, v12.shaderFloat16, v12.shaderInt8),
    RUN(DESCRIPTOR_INDEXING_FEATURES, v12.shaderInputAttachmentArrayDynamicIndexing,
        v12.runtimeDescriptorArray),
    ONE(SCALAR_BLOCK_LAYOUT_FEATURES, v12.scalarBlockLayout),
    ONE(IMAGELESS_FRAMEBUFFER_FEATURES, v12.imagelessFramebuffer),
    ONE(UNIFORM_BUFFER_STANDARD_LAYOUT_FEATURES, v12.uniformBufferStandardLayout),
    ONE(SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES, v12.shaderSubgroupExtendedTypes),
    ONE(SEPARATE_DEPTH_STENCIL_LAYOUTS_FEATURES, v12.separateDepthStencilLayouts),
    ONE(HOST_QUERY_RESET_FEATURES, v12.hostQueryReset),
    ONE(TIMELINE_SEMAPHORE_FEATURES, v12.timelineSemaphore),
    RUN(BUFFER_DEVICE_ADDRESS_FEATURES, v12.bufferDeviceAddress,
        v12.bufferDeviceAddressMultiDevice),
    RUN(VULKAN_MEMORY_MODEL_FEATURES, v12.vulkanMemoryModel,
        v12.vulkanMemoryModelAvailabilityVisibilityChains),
    RUN(VULKAN_1_3_FEATURES, v13.robustImageAccess, v13.maintenance4),
    ONE(IMAGE_ROBUSTNESS_FEATURES, v13.robustImageAccess),
    RUN(INLINE_UNIFORM_BLOCK_FEATURES, v13.inlineUniformBlock,
        v13.descriptorBindingInlineUniformBlockUpdateAfterBind),
    ONE(PIPELINE_CREATION_CACHE_CONTROL_FEATURES, v13.pipelineCreationCacheControl),
    ONE(PRIVATE_DATA_FEATURES, v13.privateData),
    ONE(SHADER_DEMOTE_TO_HELPER_INVOCATION_FEATURES, v13.shaderDemoteToHelperInvocation),
    ONE(SHADER_TERMINATE_INVOCATION_FEATURES, v13.shaderTerminateInvocation),
    RUN(SUBGROUP_SIZE_CONTROL_FEATURES, v13.subgroupSizeControl, v13.computeFullSubgroups),
    ONE(SYNCHRONIZATION_2_FEATURES, v13.synchronization2),
    ONE(TEXTURE_COMPRESSION_ASTC_HDR_FEATURES, v13.textureCompressionASTC_HDR),
    ONE(ZERO_INITIALIZE_WORKGROUP_MEMORY_FEATURES, v13.shaderZeroInitializeWorkgroupMemory),
    ONE(DYNAMIC_RENDERING_FEATURES, v13.dynamicRendering),
    ONE(SHADER_INTEGER_DOT_PRODUCT_FEATURES, v13.shaderIntegerDotProduct),
    ONE(MAINTENANCE_4_FEATURES, v13.maintenance4),
    RUN(SHADER_ATOMIC_FLOAT_FEATURES_EXT, atomic.shaderBufferFloat32Atomics,
        atomic.sparseImageFloat32AtomicAdd),
    RUN(WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR, layout.workgroupMemoryExplicitLayout,
        layout.workgroupMemoryExplicitLayout16BitAccess),
    ONE(PIPELINE_ROBUSTNESS_FEATURES_EXT, yes),
    ONE(SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR, yes),
    ONE(SHADER_SM_BUILTINS_FEATURES_NV, sm_builtins),
};

static features features_of(VkPhysicalDevice physical) {
    features all = FEATURES;
    all.sm_builtins = physical->info.processor_subgroups > 0;
    return all;
}

void icd_copy_excerpts(const void *whole, const icd_excerpt *rows, size_t count, void *chain) {
    icd_each_link (link, chain)
        for (const icd_excerpt *row = rows; row < rows + count; row++)
            if (row->type == link->sType)
                memcpy(link + 1, (const char *)whole + row->offset_bytes, row->size_bytes);
}

void icd_get_features(VkPhysicalDevice physical, VkPhysicalDeviceFeatures *out) {
    *out = FEATURES.v10;
}

void icd_get_features2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *out) {
    features all = features_of(physical);
    icd_copy_excerpts(&all, EXCERPTS, COUNT_OF(EXCERPTS), out);
}

VkResult icd_list_extensions(VkPhysicalDevice physical, const char *layer, uint32_t *count,
                             VkExtensionProperties *out) {
    return layer ? VK_ERROR_LAYER_NOT_PRESENT
                 : icd_hand_out(EXTENSIONS, count_extensions(physical), sizeof *out, count, out);
}

static bool has_features(const features *all, const icd_excerpt *row, const void *request) {
    const VkBool32 *asked = request, *had = (const void *)((const char *)all + row->offset_bytes);
    for (size_t i = 0; asked && i < row->size_bytes / sizeof *asked; i++)
        if (asked[i] && !had[i])
            return false;
    return true;
}

static bool has_extension(VkPhysicalDevice physical, const char *name) {
    for (size_t i = 0; i < count_extensions(physical); i++)
        if (!strcmp(EXTENSIONS[i].extensionName, name))
            return true;
    return false;
}

VkResult icd_check_request(VkPhysicalDevice physical, const VkDeviceCreateInfo *info) {
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (!has_extension(physical, info->ppEnabledExtensionNames[i]))
            return VK_ERROR_EXTENSION_NOT_PRESENT;
    features all = features_of(physical);
    bool has_all = has_features(&all, &EXCERPTS[0], info->pEnabledFeatures);
    icd_each_link (link, info->pNext)
        for (const icd_excerpt *row = EXCERPTS; row < EXCERPTS + COUNT_OF(EXCERPTS); row++)
            has_all &= row->type != link->sType || has_features(&all, row, link + 1);
    return has_all ? VK_SUCCESS : VK_ERROR_FEATURE_NOT_PRESENT;
}
