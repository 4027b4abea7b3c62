/* Programs, and the state that a channel needs before it runs them. */
#include "driver/nv/engine.h"

#include <stdio.h>
#include <stdlib.h>

#include "isa/sass_abi.h"

enum { LOCAL_GRAIN_BYTES = 16 };

void nv_describe(const nv_facts *facts, keel_device_info *info) {
    snprintf(info->target, sizeof info->target, "sm_%u", facts->chip->sm);
    info->processors = nv_processors(facts);
    info->processor_subgroups = facts->chip->max_warps_per_sm;
    info->subgroup_size = NV_WARP_THREADS;
    info->max_group_threads = NV_MAX_GROUP_THREADS;
    info->max_shared_bytes = facts->chip->max_shared_bytes;
    info->max_groups[0] = NV_MAX_GROUPS_X;
    info->max_groups[1] = info->max_groups[2] = NV_MAX_GROUPS_YZ;
}

/* ---- Programs ---- */

static keel_status check_code(const nv_chip *chip, const kernel_code *code, keel_error *err) {
    if (code->local_bytes > NV_MAX_LOCAL_BYTES)
        return error_set(err, KEEL_UNSUPPORTED,
                         "each thread needs %u bytes of stack, and the card allows %d",
                         code->local_bytes, NV_MAX_LOCAL_BYTES);
    if (code->registers > SASS_ABI_MAX_REGISTERS || code->barriers > NV_MAX_BARRIERS)
        return error_set(err, KEEL_BAD_INPUT, "no card has %u registers and %u barriers",
                         code->registers, code->barriers);
    bool banks_fit = code->literal_bytes <= MIN(code->code_bytes, KERNEL_BANK_BYTES) &&
                     (!code->literal_bytes ||
                      (code->literal_bytes % KERNEL_BANK_ALIGN == 0 &&
                       (code->code_bytes - code->literal_bytes) % nv_bank_align_bytes(chip) == 0));
    for (const kernel_bank *bank = code->banks; bank < code->banks + KERNEL_BUFFER_BANKS; bank++)
        banks_fit &= !bank->size_bytes ||
                     (bank->size_bytes <= KERNEL_BANK_BYTES && bank->size_bytes % 16 == 0 &&
                      bank->buffer_offset + sizeof(kernel_buffer) <= code->parameter_bytes);
    if (!banks_fit)
        return error_set(err, KEEL_BAD_INPUT, "its constant banks do not fit its code");
    return KEEL_OK;
}

keel_status nv_program_create(const nv_chip *chip, pools *memory, const kernel_code *code,
                              driver_program **out, keel_error *err) {
    keel_status status = check_code(chip, code, err);
    if (status != KEEL_OK)
        return status;
    nv_program *program = malloc(sizeof *program);
    if (!program)
        return driver_no_host_memory(err);

    uint32_t stack_bytes = (uint32_t)align_up(code->local_bytes, LOCAL_GRAIN_BYTES);
    *program = (nv_program){
        .base.max_group_threads =
            MIN(nv_warps_for_registers(code->registers) * NV_WARP_THREADS, NV_MAX_GROUP_THREADS),
        .registers = code->registers,
        .barriers = code->barriers,
        .literal_bytes = code->literal_bytes,
        .parameter_bytes = code->parameter_bytes,
        .shared_bytes = sass_abi_of(chip->sm)->shared_base + code->shared_bytes,
        .local_bytes = stack_bytes ? stack_bytes + SASS_ABI_LOCAL_RESERVED : 0,
    };
    status = pools_take(memory, POOL_VISIBLE, (uint64_t)code->code_bytes + SASS_ABI_PREFETCH_BYTES,
                        MAX(SASS_ABI_CODE_ALIGN, nv_bank_align_bytes(chip)), &program->memory, err);
    if (status != KEEL_OK) {
        free(program);
        return status;
    }
    memcpy(program->memory.base.mapping, code->code, code->code_bytes);
    memcpy(program->banks, code->banks, sizeof code->banks);
    program->literal_va = program->memory.base.address + code->code_bytes - code->literal_bytes;
    *out = &program->base;
    return KEEL_OK;
}

void nv_program_destroy(pools *memory, driver_program *program) {
    pools_give(memory, &((nv_program *)program)->memory);
    free(program);
}

/* ---- State ---- */

static uint64_t local_tpc_bytes(const nv_facts *facts, uint32_t thread_bytes) {
    return nv_local_bytes_per_tpc(thread_bytes, facts->warps_per_sm * facts->sms_per_tpc);
}

uint64_t nv_stacks_bytes(const nv_facts *facts, uint32_t thread_bytes) {
    return align_up(local_tpc_bytes(facts, thread_bytes) * facts->tpc_count, NV_LOCAL_ALIGN);
}

void nv_push_engines(nv_push *push, const nv_chip *chip, bool computes) {
    if (computes) {
        NV_PUSH(push, NV_METHOD(NV_ON_COMPUTE, NV_SET_OBJECT), chip->compute_class);
        NV_PUSH(push, NV_LOCAL_WINDOW_HIGH, nv_high(NV_LOCAL_WINDOW), nv_low(NV_LOCAL_WINDOW));
        NV_PUSH(push, NV_SHARED_WINDOW_HIGH, nv_high(NV_SHARED_WINDOW), nv_low(NV_SHARED_WINDOW));
    }
    NV_PUSH(push, NV_METHOD(NV_ON_COPY, NV_SET_OBJECT), chip->copy_class);
}

void nv_push_stacks(nv_push *push, const nv_facts *facts, uint64_t gpu_va, uint32_t thread_bytes) {
    uint64_t tpc_bytes = local_tpc_bytes(facts, thread_bytes);
    NV_PUSH(push, NV_LOCAL_ADDRESS_HIGH, nv_high(gpu_va), nv_low(gpu_va));
    NV_PUSH(push, NV_LOCAL_TPC_BYTES_HIGH, nv_high(tpc_bytes), nv_low(tpc_bytes), NV_LOCAL_ALL_SMS);
}

void nv_push_new_code(nv_push *push) {
    NV_PUSH(push, NV_INVALIDATE_SHADER_CACHES,
            NV_CACHE_INSTRUCTIONS | NV_CACHE_DATA | NV_CACHE_CONSTANTS);
}
