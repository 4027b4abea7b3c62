/* keel's Vulkan driver, under the validation layer: on the CPU and in the simulator, or on
 * KEEL_TEST_DEVICE. The tests that any driver must pass also run on lavapipe, which tests them. */
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "icd/client.h"
#include "support/spirv.h"
#include "support/vendor.h"

#define GLSL(head, body)                                                                           \
    "#version 460\n" head "layout(local_size_x = 64) in;\n"                                        \
    "layout(binding = 0) buffer V { uint v[]; };\n"                                                \
    "void main() { uint i = gl_GlobalInvocationID.x;" body "}"

static const VkPipelineBindPoint COMPUTE = VK_PIPELINE_BIND_POINT_COMPUTE;
static const VkShaderStageFlags STAGE = VK_SHADER_STAGE_COMPUTE_BIT;
static const VkBufferCopy WHOLE = {0, 0, WORDS * sizeof(uint32_t)};
static const shader TRIPLE = {.glsl = GLSL("", "v[i] = 3 * v[i] + 1;")};

#define assert_words(b, expected)                                                                  \
    for (uint32_t i = 0; i < WORDS; i++)                                                           \
    assert_int_equal((b).words[i], expected)

/* ---- What any driver must do ---- */

static void constants_reach_a_kernel_in_device_memory(void **state) {
    client *c = client_open(*state, false);
    buffer host = client_buffer(c, true), device = client_buffer(c, false);
    const struct values {
        uint32_t width, flag;
        int32_t step;
        float limit;
    } values = {32, true, -7, INFINITY};
    const VkSpecializationMapEntry entries[] = {
        {0, 0, 4}, {1, 4, 4}, {2, 8, 4}, {3, 12, 4}, {9, 0, 4}};
    shader s = {
        GLSL("layout(local_size_x_id = 0) in; layout(constant_id = 1) const bool flag = false;"
             "layout(constant_id = 2) const int step = 1;"
             "layout(constant_id = 3) const float limit = 0;"
             "layout(constant_id = 4) const uint kept = 5;"
             "layout(push_constant) uniform P { uint a, b; };",
             "if (flag && limit > 1e38) v[i] = v[i] * a + b + step + kept;"),
        .constants = &(VkSpecializationInfo){COUNT_OF(entries), entries, sizeof values, &values}};
    vkCmdCopyBuffer(c->commands, host.handle, device.handle, 1, &WHOLE);
    client_barrier(c->commands);
    layout l = client_bind(c, c->commands, s, &device, 1);
    vkCmdPushConstants(c->commands, l.pipeline, STAGE, 4, 4, &(uint32_t){100});
    vkCmdPushConstants(c->commands, l.pipeline, STAGE, 0, 4, &(uint32_t){3});
    vkCmdDispatch(c->commands, 3, 1, 1);
    vkCmdDispatch(c->commands, 8, 0, 1);
    client_barrier(c->commands);
    vkCmdCopyBuffer(c->commands, device.handle, host.handle, 1, &WHOLE);
    assert_vk(client_run(c));
    assert_words(host, i < 96 ? 3 * i + 98 : i);
    client_close(c);
}

static void descriptors_are_copied_offset_and_indexed(void **state) {
    client *c = client_open(*state, false);
    buffer out = client_buffer(c, true), in = client_buffer(c, true);
    const VkDescriptorSetLayoutBinding bindings[] = {
        {7, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1, STAGE, NULL},
        {3, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 2, STAGE, NULL},
        {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, 1, STAGE, NULL}};
    layout l = client_layout(c, bindings, COUNT_OF(bindings), 0);
    VkPipeline pipeline;
    assert_vk(client_pipeline(
        c, l,
        (shader){.glsl = GLSL("layout(binding = 3) buffer W { uint w[]; } pair[2];"
                              "layout(binding = 7) uniform U { uint u; };",
                              "v[i] = 1000 * u + pair[1].w[0] - pair[0].w[0] + v.length();")},
        &pipeline));
    VkDescriptorSet set = client_set(c, l), other = client_set(c, l);
    const VkDescriptorBufferInfo ranges[] = {
        {out.handle, 0, 256}, {in.handle, 256, 16}, {in.handle, 768, 16}};
    const VkWriteDescriptorSet writes[] = {
        client_write(set, 0, bindings[2].descriptorType, ranges, 1),
        client_write(other, 3, bindings[1].descriptorType, ranges + 1, 2),
        client_write(set, 7, bindings[0].descriptorType, ranges + 1, 1)};
    vkUpdateDescriptorSets(c->device, COUNT_OF(writes), writes, 1,
                           &VK(VkCopyDescriptorSet, COPY_DESCRIPTOR_SET, .srcSet = other,
                               .srcBinding = 3, .dstSet = set, .dstBinding = 3,
                               .descriptorCount = 2));
    vkCmdBindPipeline(c->commands, COMPUTE, pipeline);
    vkCmdBindDescriptorSets(c->commands, COMPUTE, l.pipeline, 0, 1, &set, 2,
                            (uint32_t[]){512, 256});
    vkCmdDispatch(c->commands, 1, 1, 1);
    assert_vk(client_run(c));
    assert_words(out, i / THREADS == 2 ? 128000 + 192 - 64 + THREADS : i);
    client_close(c);
}

static void descriptors_are_pushed_plainly_and_by_template(void **state) {
    client *c = client_open(*state, false);
    buffer first = client_buffer(c, true), second = client_buffer(c, true);
    layout l = client_plain_layout(c, 1, VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR);
    VkPipeline pipeline;
    assert_vk(client_pipeline(c, l, TRIPLE, &pipeline));
    const VkDescriptorBufferInfo ranges[] = {{first.handle, 0, VK_WHOLE_SIZE},
                                             {second.handle, 0, VK_WHOLE_SIZE}};
    VkDescriptorUpdateTemplateEntry entry = {
        0, 0, 1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sizeof *ranges, sizeof *ranges};
    VkDescriptorUpdateTemplate update;
    assert_vk(vkCreateDescriptorUpdateTemplate(
        c->device,
        &VK(VkDescriptorUpdateTemplateCreateInfo, DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO,
            .descriptorUpdateEntryCount = 1, .pDescriptorUpdateEntries = &entry,
            .templateType = VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR,
            .descriptorSetLayout = l.set, .pipelineBindPoint = COMPUTE,
            .pipelineLayout = l.pipeline),
        NULL, &update));
    VkWriteDescriptorSet write = client_write(NULL, 0, entry.descriptorType, ranges, 1);
    vkCmdBindPipeline(c->commands, COMPUTE, pipeline);
    CLIENT_FUNCTION(c, vkCmdPushDescriptorSetKHR)(c->commands, COMPUTE, l.pipeline, 0, 1, &write);
    vkCmdDispatch(c->commands, 1, 1, 1);
    CLIENT_FUNCTION(c, vkCmdPushDescriptorSetWithTemplateKHR)
    (c->commands, update, l.pipeline, 0, ranges);
    vkCmdDispatch(c->commands, 2, 1, 1);
    assert_vk(client_run(c));
    assert_words(first, i < THREADS ? 3 * i + 1 : i);
    assert_words(second, i < 2 * THREADS ? 3 * i + 1 : i);
    vkDestroyDescriptorUpdateTemplate(c->device, update, NULL);
    client_close(c);
}

static void fills_and_updates_size_an_indirect_dispatch(void **state) {
    client *c = client_open(*state, false);
    buffer counts = client_buffer(c, false), out = client_buffer(c, true);
    VkMemoryBarrier2 all =
        VK(VkMemoryBarrier2, MEMORY_BARRIER_2, .srcStageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
           .srcAccessMask = VK_ACCESS_2_MEMORY_WRITE_BIT,
           .dstStageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
           .dstAccessMask = VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT);
    VkDependencyInfo after_all =
        VK(VkDependencyInfo, DEPENDENCY_INFO, .memoryBarrierCount = 1, .pMemoryBarriers = &all);
    vkCmdFillBuffer(c->commands, counts.handle, 0, VK_WHOLE_SIZE, 1);
    vkCmdFillBuffer(c->commands, out.handle, 4, 8, 50);
    vkCmdPipelineBarrier2(c->commands, &after_all);
    vkCmdUpdateBuffer(c->commands, counts.handle, 20, 4, &(uint32_t){3});
    vkCmdPipelineBarrier2(c->commands, &after_all);
    client_bind(c, c->commands, TRIPLE, &out, 1);
    vkCmdDispatchIndirect(c->commands, counts.handle, 20);
    assert_vk(client_run(c));
    assert_words(out, i == 1 || i == 2 ? 151 : i < 3 * THREADS ? 3 * i + 1 : i);
    client_close(c);
}

static void a_secondary_buffer_runs_where_it_is_called(void **state) {
    client *c = client_open(*state, false);
    buffer b = client_buffer(c, true);
    VkCommandBuffer inner = client_begin(c, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    client_barrier(inner);
    client_bind(c, inner, TRIPLE, &b, 1);
    vkCmdDispatch(inner, WORDS / THREADS, 1, 1);
    client_barrier(inner);
    assert_vk(vkEndCommandBuffer(inner));
    vkCmdExecuteCommands(c->commands, 1, &inner);
    vkCmdFillBuffer(c->commands, b.handle, 0, 4, 10);
    vkCmdExecuteCommands(c->commands, 1, &inner);
    assert_vk(client_run(c));
    assert_words(b, i ? 9 * i + 4 : 31);
    client_close(c);
}

static VkSemaphoreSubmitInfo at(VkSemaphore semaphore, uint64_t value) {
    return VK(VkSemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO, .semaphore = semaphore, .value = value,
              .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT);
}

static void submit_between(client *c, unsigned queue, VkSemaphoreSubmitInfo wait,
                           VkSemaphoreSubmitInfo signal, VkFence fence) {
    VkCommandBufferSubmitInfo commands =
        VK(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = c->commands);
    assert_vk(vkQueueSubmit2(c->queues[queue], 1,
                             &VK(VkSubmitInfo2, SUBMIT_INFO_2, .waitSemaphoreInfoCount = 1,
                                 .pWaitSemaphoreInfos = &wait, .commandBufferInfoCount = 1,
                                 .pCommandBufferInfos = &commands, .signalSemaphoreInfoCount = 1,
                                 .pSignalSemaphoreInfos = &signal),
                             fence));
}

static void semaphores_and_fences_order_two_queues(void **state) {
    client *c = client_open(*state, false);
    buffer b = client_buffer(c, true);
    VkSemaphore timeline = client_semaphore(c, VK_SEMAPHORE_TYPE_TIMELINE);
    VkSemaphore binary = client_semaphore(c, VK_SEMAPHORE_TYPE_BINARY);
    VkFence fences[] = {client_fence(c, VK_FENCE_CREATE_SIGNALED_BIT), client_fence(c, 0)};
    client_bind(c, c->commands, TRIPLE, &b, 1);
    vkCmdDispatch(c->commands, WORDS / THREADS, 1, 1);
    client_barrier(c->commands);
    assert_vk(vkEndCommandBuffer(c->commands));

    assert_vk(vkWaitForFences(c->device, 2, fences, false, 0));
    assert_int_equal(vkWaitForFences(c->device, 2, fences, true, 1000), VK_TIMEOUT);
    for (uint64_t round = 0; round < 2; round++) {
        uint64_t start = 10 * round + 1, end = start + 1, value;
        assert_vk(vkResetFences(c->device, 1, fences));
        submit_between(c, 0, at(timeline, start), at(binary, 0), NULL);
        assert_int_equal(b.words[0], 4 * round);
        assert_vk(vkSignalSemaphore(c->device, &VK(VkSemaphoreSignalInfo, SEMAPHORE_SIGNAL_INFO,
                                                   .semaphore = timeline, .value = start)));
        assert_int_equal(vkGetFenceStatus(c->device, fences[0]), VK_NOT_READY);
        submit_between(c, 1, at(binary, 0), at(timeline, end), fences[0]);
        assert_vk(
            vkWaitSemaphores(c->device,
                             &VK(VkSemaphoreWaitInfo, SEMAPHORE_WAIT_INFO, .semaphoreCount = 1,
                                 .pSemaphores = &timeline, .pValues = &end),
                             PATIENCE_NS));
        assert_vk(vkWaitForFences(c->device, 1, fences, true, PATIENCE_NS));
        assert_vk(vkGetSemaphoreCounterValue(c->device, timeline, &value));
        assert_int_equal(value, end);
    }
    assert_words(b, 81 * i + 40);
    client_close(c);
}

static void events_and_timestamps_follow_the_commands(void **state) {
    client *c = client_open(*state, false);
    buffer b = client_buffer(c, true), copied = client_buffer(c, true);
    VkEvent events[2];
    VkQueryPool pool;
    for (unsigned i = 0; i < 2; i++)
        assert_vk(
            vkCreateEvent(c->device, &VK(VkEventCreateInfo, EVENT_CREATE_INFO), NULL, &events[i]));
    assert_vk(vkCreateQueryPool(c->device,
                                &VK(VkQueryPoolCreateInfo, QUERY_POOL_CREATE_INFO,
                                    .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 3),
                                NULL, &pool));
    assert_vk(vkSetEvent(c->device, events[1]));
    const VkPipelineStageFlagBits stage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    VkMemoryBarrier written =
        VK(VkMemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
           .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
    vkCmdResetQueryPool(c->commands, pool, 0, 3);
    vkCmdWriteTimestamp(c->commands, stage, pool, 0);
    client_bind(c, c->commands, TRIPLE, &b, 1);
    vkCmdDispatch(c->commands, WORDS / THREADS, 1, 1);
    vkCmdSetEvent(c->commands, events[0], stage);
    vkCmdWaitEvents(c->commands, 1, events, stage, stage, 1, &written, 0, NULL, 0, NULL);
    vkCmdDispatch(c->commands, WORDS / THREADS, 1, 1);
    vkCmdResetEvent(c->commands, events[1], stage);
    vkCmdWriteTimestamp2(c->commands, stage, pool, 1);
    const VkQueryResultFlags flags = VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT;
    uint64_t results[3][2] = {[2] = {0, 7}};
    vkCmdCopyQueryPoolResults(c->commands, pool, 0, 2, copied.handle, 0, sizeof *results,
                              flags | VK_QUERY_RESULT_WAIT_BIT);
    assert_int_equal(vkGetEventStatus(c->device, events[0]), VK_EVENT_RESET);
    assert_vk(client_run(c));

    assert_words(b, 9 * i + 4);
    assert_int_equal(vkGetEventStatus(c->device, events[0]), VK_EVENT_SET);
    assert_int_equal(vkGetEventStatus(c->device, events[1]), VK_EVENT_RESET);
    assert_int_equal(vkGetQueryPoolResults(c->device, pool, 0, 3, sizeof results, results,
                                           sizeof *results, flags),
                     VK_NOT_READY);
    assert_true(results[0][1] && results[1][1] && !results[2][1] && results[1][0] > results[0][0]);
    assert_memory_equal(copied.words, results, 2 * sizeof *results);
    vkDestroyQueryPool(c->device, pool, NULL);
    for (unsigned i = 0; i < 2; i++)
        vkDestroyEvent(c->device, events[i], NULL);
    client_close(c);
}

static void kernels_have_all_widths_addresses_and_subgroups(void **state) {
    client *c = client_open(*state, false);
    buffer b = client_buffer(c, true), far = client_buffer(c, true);
    shader s = {
        .glsl = GLSL(
            SPIRV_EXTENSION("EXT_shader_explicit_arithmetic_types")
                SPIRV_EXTENSION("EXT_buffer_reference") SPIRV_EXTENSION(
                    "KHR_shader_subgroup_arithmetic") "layout(buffer_reference) buffer Far { "
                                                      "uint8_t bytes[512]; float16_t halves[]; };"
                                                      "layout(push_constant) uniform P { Far far; "
                                                      "};",
            "far.halves[i] = float16_t(far.bytes[4 * i]) * 0.5hf;"
            "uint64_t wide = uint64_t((1e15lf + i) * 2) - 2000000000000000ul;"
            "v[i] = uint(wide) + subgroupAdd(1) / gl_SubgroupSize;")};
    layout l = client_bind(c, c->commands, s, &b, 1);
    VkDeviceAddress address =
        vkGetBufferDeviceAddress(c->device, &VK(VkBufferDeviceAddressInfo,
                                                BUFFER_DEVICE_ADDRESS_INFO, .buffer = far.handle));
    vkCmdPushConstants(c->commands, l.pipeline, STAGE, 0, sizeof address, &address);
    vkCmdDispatch(c->commands, 1, 1, 1);
    assert_vk(client_run(c));
    assert_words(b, i < THREADS ? 2 * i + 1 : i);
    assert_int_equal(far.words[128 + 1], 0x3e003c00); /* 1 and 1.5. */
    client_close(c);
}

static void a_robust_kernel_stays_in_its_buffer(void **state) {
    client *c = client_open(*state, true);
    buffer b = client_buffer(c, true);
    client_bind(c, c->commands, (shader){.glsl = GLSL("", "v[i << 22] = 7 + v[i + (1 << 28)];")},
                &b, 1);
    vkCmdDispatch(c->commands, 1, 1, 1);
    assert_vk(client_run(c));
    assert_words(b, i ? i : 7);
    client_close(c);
}

static void the_hosts_memory_is_imported(void **state) {
    enum { PAGE_BYTES = 4096 };
    client *c = client_open(*state, false);
    buffer *b = &c->buffers[c->buffer_count++];
    uint32_t *words = b->words = memset(aligned_alloc(PAGE_BYTES, PAGE_BYTES), 0, PAGE_BYTES);
    const VkExternalMemoryHandleTypeFlagBits host =
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
    VkMemoryHostPointerPropertiesEXT types =
        VK(VkMemoryHostPointerPropertiesEXT, MEMORY_HOST_POINTER_PROPERTIES_EXT);
    assert_vk(
        CLIENT_FUNCTION(c, vkGetMemoryHostPointerPropertiesEXT)(c->device, host, words, &types));
    assert_vk(vkAllocateMemory(
        c->device,
        &VK(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO,
            .pNext = &VK(VkImportMemoryHostPointerInfoEXT, IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                         .handleType = host, .pHostPointer = words),
            .allocationSize = PAGE_BYTES,
            .memoryTypeIndex = (uint32_t)__builtin_ctz(types.memoryTypeBits)),
        NULL, &b->memory));
    assert_vk(
        vkCreateBuffer(c->device,
                       &VK(VkBufferCreateInfo, BUFFER_CREATE_INFO,
                           .pNext = &VK(VkExternalMemoryBufferCreateInfo,
                                        EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = host),
                           .size = PAGE_BYTES, .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT),
                       NULL, &b->handle));
    assert_vk(vkBindBufferMemory(c->device, b->handle, b->memory, 0));
    client_bind(c, c->commands, TRIPLE, b, 1);
    vkCmdDispatch(c->commands, 1, 1, 1);
    assert_vk(client_run(c));
    assert_words(*b, i < THREADS);
    client_close(c);
    free(words);
}

/* ---- What keel promises besides ---- */

static VkPipelineCache cache_from(client *c, const void *data, size_t size_bytes) {
    VkPipelineCache cache;
    assert_vk(vkCreatePipelineCache(c->device,
                                    &VK(VkPipelineCacheCreateInfo, PIPELINE_CACHE_CREATE_INFO,
                                        .initialDataSize = size_bytes, .pInitialData = data),
                                    NULL, &cache));
    return cache;
}

static VkResult find_in_cache(client *c, layout l, const void *data, size_t size_bytes) {
    shader s = {TRIPLE.glsl, .cache = cache_from(c, data, size_bytes),
                .flags = VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT};
    VkResult result = client_pipeline(c, l, s, &(VkPipeline){0});
    vkDestroyPipelineCache(c->device, s.cache, NULL);
    return result;
}

static void a_pipeline_cache_outlives_its_device(void **state) {
    static char data[1 << 16];
    size_t size_bytes = sizeof data;
    client *c = client_open(*state, false);
    VkPipelineCache used = cache_from(c, NULL, 0), merged = cache_from(c, NULL, 0);
    assert_vk(client_pipeline(c, client_plain_layout(c, 1, 0), (shader){TRIPLE.glsl, .cache = used},
                              &(VkPipeline){0}));
    assert_vk(vkMergePipelineCaches(c->device, merged, 1, &used));
    assert_int_equal(vkGetPipelineCacheData(c->device, merged, &(size_t){100}, data),
                     VK_INCOMPLETE);
    assert_vk(vkGetPipelineCacheData(c->device, merged, &size_bytes, data));
    vkDestroyPipelineCache(c->device, used, NULL);
    vkDestroyPipelineCache(c->device, merged, NULL);
    client_close(c);

    c = client_open(*state, false);
    buffer b = client_buffer(c, true);
    shader cached = {TRIPLE.glsl, .cache = cache_from(c, data, size_bytes),
                     .flags = VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT};
    layout l = client_bind(c, c->commands, cached, &b, 1);
    vkDestroyPipelineCache(c->device, cached.cache, NULL);
    vkCmdDispatch(c->commands, WORDS / THREADS, 1, 1);
    assert_vk(client_run(c));
    assert_words(b, 3 * i + 1);

    assert_int_equal(find_in_cache(c, l, data, size_bytes - 1), VK_PIPELINE_COMPILE_REQUIRED);
    for (size_t damaged = 20; damaged < size_bytes; damaged += damaged) {
        data[damaged] ^= 1;
        assert_int_equal(find_in_cache(c, l, data, size_bytes), VK_PIPELINE_COMPILE_REQUIRED);
        data[damaged] ^= 1;
    }
    client_close(c);
}

static void what_is_missing_is_refused(void **state) {
    client *c = client_open(*state, false);
    VkDevice device;
    VkDeviceQueueCreateInfo queue = VK(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
                                       .queueCount = 1, .pQueuePriorities = &(float){1});
    VkDeviceCreateInfo info =
        VK(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
           .pQueueCreateInfos = &queue,
           .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.geometryShader = true});
    assert_int_equal(vkCreateDevice(c->physical, &info, NULL, &device),
                     VK_ERROR_FEATURE_NOT_PRESENT);
    VkQueueFamilyProperties family;
    vkGetPhysicalDeviceQueueFamilyProperties(c->physical, &(uint32_t){1}, &family);
    assert_int_equal(family.queueFlags, VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT);
    VkFormatProperties format;
    vkGetPhysicalDeviceFormatProperties(c->physical, VK_FORMAT_R32_SFLOAT, &format);
    assert_int_equal(format.optimalTilingFeatures | format.bufferFeatures, 0);
    client_close(c);
}

static void nvidias_cards_tell_where_a_warp_runs(void **state) {
    client *c = client_open(*state, false);
    const char *device = c->driver->keel_device;
    assert_int_equal(c->has_sm_builtins, starts_with(device, "nv:") || strstr(device, ":sm_"));
    if (!c->has_sm_builtins) {
        client_close(c);
        return;
    }
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV sm =
        VK(VkPhysicalDeviceShaderSMBuiltinsPropertiesNV,
           PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV);
    vkGetPhysicalDeviceProperties2(
        c->physical, &VK(VkPhysicalDeviceProperties2, PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &sm));
    buffer out = client_buffer(c, true);
    shader s = {.glsl =
                    GLSL("#extension GL_NV_shader_sm_builtins : require\n",
                         "uvec4 all = uvec4(gl_SMIDNV, gl_WarpIDNV, gl_SMCountNV, gl_WarpsPerSMNV);"
                         "barrier(); v[i] = all[i % 4];")};
    client_bind(c, c->commands, s, &out, 1);
    vkCmdDispatch(c->commands, WORDS / THREADS, 1, 1);
    assert_vk(client_run(c));
    for (const uint32_t *first = out.words; first < out.words + WORDS; first += THREADS) {
        const uint32_t *second = first + THREADS / 2; /* The workgroup's other warp. */
        assert_in_range(first[0], 0, sm.shaderSMCount - 1);
        assert_int_equal(second[0], first[0]);
        assert_in_range(MAX(first[1], second[1]), 0, sm.shaderWarpsPerSM - 1);
        assert_int_not_equal(second[1], first[1]);
        assert_int_equal(first[2], sm.shaderSMCount);
        assert_int_equal(first[3], sm.shaderWarpsPerSM);
    }
    client_close(c);
}

/* ---- In the simulator alone ---- */

/* The validation layer would take the work that was lost to be running still. */
static void a_fault_loses_the_device(void **state) {
    driver bare = *(const driver *)*state;
    bare.skips_validation = true;
    client *c = client_open(&bare, false);
    buffer b = client_buffer(c, true);
    VkEvent event;
    assert_vk(vkCreateEvent(c->device, &VK(VkEventCreateInfo, EVENT_CREATE_INFO), NULL, &event));
    client_bind(c, c->commands, (shader){.glsl = GLSL("", "v[i + (1 << 29)] = 1;")}, &b, 1);
    vkCmdDispatch(c->commands, 1, 1, 1);
    assert_int_equal(client_run(c), VK_ERROR_DEVICE_LOST);
    assert_int_equal(vkGetEventStatus(c->device, event), VK_ERROR_DEVICE_LOST);
    assert_int_equal(vkQueueWaitIdle(c->queues[0]), VK_ERROR_DEVICE_LOST);
    vkDestroyEvent(c->device, event, NULL);
    client_close(c);
}

static void the_checker_finds_a_race(void **state) {
    setenv("KEEL_CHECK", "1", true);
    client *c = client_open(*state, false);
    unsetenv("KEEL_CHECK");
    buffer b = client_buffer(c, true);
    client_bind(c, c->commands, (shader){.glsl = GLSL("", "v[0] = i; v[i + 250] = 0;")}, &b, 1);
    vkCmdDispatch(c->commands, 1, 1, 1);

    char heard[4096] = {0};
    FILE *file = tmpfile();
    int kept = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    VkResult result = client_run(c);
    dup2(kept, STDERR_FILENO);
    close(kept);
    assert_true(pread(fileno(file), heard, sizeof heard - 1, 0) > 0);
    fclose(file);
    assert_vk(result);
    assert_contains(heard, "race");
    assert_contains(heard, "out-of-bounds");
    client_close(c);
}

static void a_capture_replays(void **state) {
    char folder[] = BUILD_DIR "/tests/capture-XXXXXX";
    setenv("KEEL_CAPTURE", mkdtemp(folder), true);
    semaphores_and_fences_order_two_queues(state);
    constants_reach_a_kernel_in_device_memory(state);
    fills_and_updates_size_an_indirect_dispatch(state);
    unsetenv("KEEL_CAPTURE");

    /* The first, second and last word that each wrote, as the tests above expect them. */
    static const char *const RESULTS[] = {"1 4 766 ",      "4 13 2299 ",  "13 40 6898 ",
                                          "40 121 20695 ", "98 101 255 ", "1 151 255 "};
    for (size_t i = 0; i < COUNT_OF(RESULTS); i++) {
        char *words =
            vendor_run("PATH=" BUILD_DIR ":$PATH; cd %s/%06zu && sh replay.sh --device cpu "
                       "--save V=v.bin && od -An -v -tu4 -w4 v.bin | sed -n '1p;2p;$p' | "
                       "xargs printf '%%s '",
                       folder, i + 1);
        assert_string_equal(words, RESULTS[i]);
        free(words);
    }
    free(vendor_run("rm -r %s", folder));
}

#define ON(which, test) cmocka_unit_test_prestate(test, (void *)(which))

static int run_common_tests(const driver *which) {
    const struct CMUnitTest tests[] = {
        ON(which, constants_reach_a_kernel_in_device_memory),
        ON(which, descriptors_are_copied_offset_and_indexed),
        ON(which, descriptors_are_pushed_plainly_and_by_template),
        ON(which, fills_and_updates_size_an_indirect_dispatch),
        ON(which, a_secondary_buffer_runs_where_it_is_called),
        ON(which, semaphores_and_fences_order_two_queues),
        ON(which, events_and_timestamps_follow_the_commands),
        ON(which, kernels_have_all_widths_addresses_and_subgroups),
        ON(which, a_robust_kernel_stays_in_its_buffer),
        ON(which, the_hosts_memory_is_imported),
    };
    return cmocka_run_group_tests_name(which->manifest, tests, NULL, NULL);
}

static int run_on_keel(const char *device) {
    const driver keel = {BUILD_DIR "/keel_icd.json", .keel_device = device};
    const struct CMUnitTest tests[] = {ON(&keel, a_pipeline_cache_outlives_its_device),
                                       ON(&keel, what_is_missing_is_refused),
                                       ON(&keel, nvidias_cards_tell_where_a_warp_runs)};
    return run_common_tests(&keel) + cmocka_run_group_tests(tests, NULL, NULL);
}

TEST(lavapipe_is_installed) {
    assert_null(getenv("CI"));
    print_message("skipped: mesa-vulkan-drivers is not installed\n");
    skip();
}

static int run_on_lavapipe(void) {
    const struct CMUnitTest absent[] = {cmocka_unit_test(lavapipe_is_installed)};
    glob_t manifests;
    int failures = glob("/usr/share/vulkan/icd.d/lvp_icd*.json", 0, NULL, &manifests) == 0
                       ? run_common_tests(&(driver){.manifest = manifests.gl_pathv[0]})
                       : cmocka_run_group_tests(absent, NULL, NULL);
    globfree(&manifests);
    return failures;
}

TEST(the_device_is_native) {
    print_message("skipped: the driver never shows one of keel's Vulkan devices\n");
    skip();
}

int main(void) {
    const char *chosen = getenv("KEEL_TEST_DEVICE");
    const struct CMUnitTest none[] = {cmocka_unit_test(the_device_is_native)};
    if (chosen)
        return test_is_vulkan(chosen) ? cmocka_run_group_tests(none, NULL, NULL)
                                      : run_on_keel(chosen);
    const driver simulated = {BUILD_DIR "/keel_icd.json", .keel_device = "sim:sm_90"};
    const struct CMUnitTest tests[] = {ON(&simulated, a_fault_loses_the_device),
                                       ON(&simulated, the_checker_finds_a_race),
                                       ON(&simulated, a_capture_replays)};
    return run_on_keel("cpu") + run_on_keel("sim:sm_90") + run_on_lavapipe() +
           cmocka_run_group_tests(tests, NULL, NULL);
}
