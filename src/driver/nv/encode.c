/* Turns a list into methods, QMDs and constant banks.
 *
 * Launches with no barrier between them are sent one by one, and overlap. A barrier is a wait for
 * idle, except on Hopper between two launches that each stand alone: there the first QMD names the
 * second, and the card starts it without going back to the push buffer. Inside such a chain one
 * invalidation at its start serves all the parameter banks. Each launch still ends with a memory
 * barrier: without one, an H200 let the next launch miss some of its stores. */
#include <inttypes.h>

#include "driver/nv/engine.h"
#include "isa/sass_abi.h"

enum { BANK_OFFSET = 2 * NV_QMD_ALIGN, BANK_GRAIN_BYTES = 16 };
_Static_assert(sizeof(nv_qmd) <= BANK_OFFSET, "a launch's bank follows its QMD");

static const nv_program *program_of(const driver_launch *launch) {
    return (const nv_program *)launch->program;
}

static uint32_t bank_bytes(const nv_chip *chip, const driver_launch *launch) {
    return (uint32_t)align_up(sass_abi_of(chip->sm)->params + program_of(launch)->parameter_bytes,
                              BANK_GRAIN_BYTES);
}

static void write_bank(const nv_facts *facts, const driver_launch *launch, char *bank) {
    const sass_abi *abi = sass_abi_of(facts->chip->sm);
    /* Built here and copied in order, which is what write-combining is quick at. */
    char head[SASS_ABI_MAX_HEAD_BYTES];
    sass_abi_write_head(abi,
                        &(sass_abi_launch){launch->group_size, launch->groups, NV_SHARED_WINDOW,
                                           NV_LOCAL_WINDOW, launch->shared_bytes,
                                           nv_processors(facts)},
                        head);
    memcpy(bank, head, abi->params);
    memcpy(bank + abi->params, launch->parameters, program_of(launch)->parameter_bytes);
}

static uint32_t shared_config(const nv_chip *chip, uint64_t size_bytes) {
    return nv_qmd_shared_config(nv_shared_kib_for(chip, size_bytes));
}

/* How many workgroups a multiprocessor can hold, if shared memory is no limit. */
static uint32_t resident_groups(const nv_facts *facts, const driver_launch *launch) {
    const uint32_t *size = launch->group_size;
    uint32_t group_warps = (uint32_t)div_up(size[0] * size[1] * size[2], NV_WARP_THREADS);
    uint32_t warps = nv_warps_for_registers(program_of(launch)->registers);
    return MIN(MIN(warps, facts->warps_per_sm) / group_warps, facts->chip->max_groups_per_sm);
}

static void bind_bank(uint64_t *values, unsigned bank, uint64_t gpu_va, uint32_t size_bytes) {
    values[nv_qmd_of_bank(NV_QMD_BANK0_VALID, bank)] = true;
    values[nv_qmd_of_bank(NV_QMD_BANK0_ADDRESS, bank)] = gpu_va;
    values[nv_qmd_of_bank(NV_QMD_BANK0_BYTES, bank)] = size_bytes;
}

/* Literals change only with the code. A buffer may have been written by the launch before. */
static void bind_banks(const driver_launch *launch, uint64_t *values) {
    const nv_program *program = program_of(launch);
    if (program->literal_bytes)
        bind_bank(values, KERNEL_LITERAL_BANK, program->literal_va, program->literal_bytes);
    for (unsigned i = 0; i < KERNEL_BUFFER_BANKS && program->banks[i].size_bytes; i++) {
        kernel_buffer buffer;
        memcpy(&buffer, (const char *)launch->parameters + program->banks[i].buffer_offset,
               sizeof buffer);
        unsigned bank = KERNEL_LITERAL_BANK + 1 + i;
        bind_bank(values, bank, buffer.address, program->banks[i].size_bytes);
        values[nv_qmd_of_bank(NV_QMD_BANK0_INVALIDATE, bank)] = true;
    }
}

/* What comes before and after a launch. Each is 0 if there is none. */
typedef struct qmd_links {
    bool is_chained;
    uint64_t next_va;
    nv_release release;
} qmd_links;

static void write_qmd(const nv_facts *facts, const driver_launch *launch, driver_memory at,
                      qmd_links links, const tracer *trace) {
    uint64_t next_va = links.next_va;
    bool releases = links.release.gpu_va;
    const nv_chip *chip = facts->chip;
    const nv_program *program = program_of(launch);
    uint64_t shared =
        align_up(program->shared_bytes + launch->shared_bytes, chip->qmd->shared_grain_bytes);
    uint64_t values[NV_QMD_FIELD_COUNT] = {
        [NV_QMD_GROUP_ID] = NV_QMD_DEFAULT_GROUP,
        [NV_QMD_TYPE] = NV_QMD_TYPE_GRID,
        [NV_QMD_MAJOR_VERSION] = chip->qmd->major_version,
        [NV_QMD_SASS_VERSION] = nv_sass_version(chip),
        [NV_QMD_MINOR_VERSION] = chip->qmd->minor_version,
        [NV_QMD_GLOBAL_CACHING] = true,
        [NV_QMD_NO_CALL_LIMIT] = true,
        [NV_QMD_INVALIDATE_DATA] = NV_QMD_BOTH_DATA_CACHES,
        [NV_QMD_MEMORY_BARRIER] = NV_QMD_L1_MEMBAR,
        [NV_QMD_BARRIER_CHASING] = true,
        [NV_QMD_PROGRAM] = program->memory.base.address,
        [NV_QMD_REGISTERS] = program->registers,
        [NV_QMD_BARRIERS] = program->barriers,
        [NV_QMD_SHARED_BYTES] = shared,
        [NV_QMD_SHARED_CONFIG_MIN] = shared_config(chip, shared),
        [NV_QMD_SHARED_CONFIG_MAX] = shared_config(chip, UINT64_MAX),
        [NV_QMD_SHARED_CONFIG_TARGET] =
            shared_config(chip, shared * resident_groups(facts, launch)),
        [NV_QMD_LOCAL_BYTES] = program->local_bytes,
        [NV_QMD_GROUPS_X] = launch->groups[0],
        [NV_QMD_GROUPS_Y] = launch->groups[1],
        [NV_QMD_GROUPS_Z] = launch->groups[2],
        [NV_QMD_GROUP_SIZE_X] = launch->group_size[0],
        [NV_QMD_GROUP_SIZE_Y] = launch->group_size[1],
        [NV_QMD_GROUP_SIZE_Z] = launch->group_size[2],
        [NV_QMD_BANK0_VALID] = true,
        [NV_QMD_BANK0_INVALIDATE] = !links.is_chained,
        [NV_QMD_BANK0_ADDRESS] = at.address + BANK_OFFSET,
        [NV_QMD_BANK0_BYTES] = bank_bytes(chip, launch),
        [NV_QMD_BANK0_PREFETCH] = links.is_chained ? NV_QMD_PREFETCH_BEFORE_LAUNCH : 0,
        [NV_QMD_NEXT_ENABLE] = next_va != 0,
        [NV_QMD_NEXT_ACTION] = next_va ? NV_QMD_ACTION_SCHEDULE : 0,
        [NV_QMD_NEXT_PREFETCH] = next_va != 0,
        [NV_QMD_NEXT_ADDRESS] = next_va,
        [NV_QMD_RELEASE_ENABLE] = releases,
        [NV_QMD_RELEASE_SIZE] = releases ? NV_QMD_RELEASE_TWO_WORDS : 0,
        [NV_QMD_RELEASE_SYSTEM_BARRIER] = releases,
        [NV_QMD_RELEASE_64_BITS] = releases,
        [NV_QMD_RELEASE_ADDRESS] = links.release.gpu_va,
        [NV_QMD_RELEASE_VALUE] = links.release.value,
    };
    bind_banks(launch, values);
    nv_qmd qmd = {0};
    for (nv_qmd_field field = 0; field < NV_QMD_FIELD_COUNT; field++)
        if (values[field])
            nv_qmd_put(chip->qmd, &qmd, field, values[field]);
    memcpy(at.mapping, &qmd, sizeof qmd);

    if (trace->take) {
        trace_line(trace, "QMD at 0x%" PRIx64, at.address);
        nv_qmd_print(chip->qmd, &qmd, trace);
    }
}

/* The copy engine writes the counts into the QMD and the bank. On the turn from one engine to the
 * other, the host engine waits for idle and flushes (dev_ram.ref in NVIDIA/open-gpu-doc). */
static void push_indirect(const nv_chip *chip, nv_push *push, uint64_t counts_va, uint64_t qmd_va) {
    for (unsigned axis = 0; axis < 3; axis++) {
        bit_range bits = chip->qmd->fields[NV_QMD_GROUPS_X + axis].bits;
        nv_push_copy(push, qmd_va + bits.lo / 8, counts_va + axis * sizeof(uint32_t),
                     bits_width(bits) / 8, (nv_release){0});
    }
    nv_push_copy(push, qmd_va + BANK_OFFSET + sass_abi_of(chip->sm)->group_count, counts_va,
                 3 * sizeof(uint32_t), (nv_release){0});
}

/* Whether the command is a direct launch that nothing runs beside. */
static bool stands_alone(const driver_list *list, size_t index) {
    const driver_command *command = &list->commands[index];
    return command->kind == DRIVER_LAUNCH && !command->launch.indirect_address &&
           (index == 0 || command->barrier) && (index + 1 == list->count || command[1].barrier);
}

static bool starts_next(const nv_chip *chip, const driver_list *list, size_t index) {
    return nv_qmd_has(chip->qmd, NV_QMD_NEXT_ENABLE) && index + 1 < list->count &&
           stands_alone(list, index) && stands_alone(list, index + 1);
}

bool nv_can_release(const nv_chip *chip, const driver_list *list) {
    if (!nv_qmd_has(chip->qmd, NV_QMD_RELEASE_ENABLE))
        return false;
    return (list->count == 1 && list->commands->kind == DRIVER_COPY) ||
           (list->count && stands_alone(list, list->count - 1));
}

static nv_release release_of(const driver_list *list, size_t index, const nv_encoder *out) {
    return index + 1 == list->count ? out->release : (nv_release){0};
}

/* Returns the address of the QMD. */
static uint64_t place_launch(const nv_facts *facts, const driver_list *list, size_t index,
                             nv_encoder *out) {
    const nv_chip *chip = facts->chip;
    const driver_launch *launch = &list->commands[index].launch;
    uint64_t offset = out->data_bytes;
    out->data_bytes += BANK_OFFSET + align_up(bank_bytes(chip, launch), NV_QMD_ALIGN);
    out->local_bytes = MAX(out->local_bytes, program_of(launch)->local_bytes);
    if (out->data.mapping) {
        qmd_links links = {.is_chained = index > 0 && starts_next(chip, list, index - 1),
                           .release = release_of(list, index, out)};
        if (starts_next(chip, list, index))
            links.next_va = out->data.address + out->data_bytes;
        driver_memory at = driver_memory_at(out->data, offset);
        write_qmd(facts, launch, at, links, &out->trace);
        write_bank(facts, launch, (char *)at.mapping + BANK_OFFSET);
    }
    return out->data.address + offset;
}

static void send_launch(const nv_facts *facts, const driver_list *list, size_t index,
                        nv_encoder *out) {
    const nv_chip *chip = facts->chip;
    uint64_t qmd_va = place_launch(facts, list, index, out);
    uint64_t counts_va = list->commands[index].launch.indirect_address;
    if (counts_va)
        push_indirect(chip, &out->push, counts_va, qmd_va);
    /* Sending a QMD reads it afresh, but those that it names may be cached from an earlier use. */
    if (starts_next(chip, list, index)) {
        NV_PUSH(&out->push, NV_INVALIDATE_QMD_CACHES, 0);
        NV_PUSH(&out->push, NV_INVALIDATE_SHADER_CACHES, NV_CACHE_CONSTANTS);
    }
    NV_PUSH(&out->push, NV_QMD_ADDRESS_SHR8, nv_low(qmd_va >> 8));
    NV_PUSH(&out->push, nv_send_method(chip), NV_QMD_SEND_SCHEDULE);
}

void nv_encode_list(const nv_facts *facts, const driver_list *list, nv_encoder *out) {
    for (size_t i = 0; i < list->count; i++) {
        const driver_command *command = &list->commands[i];
        if (i > 0 && starts_next(facts->chip, list, i - 1)) {
            place_launch(facts, list, i, out);
            continue;
        }
        /* Each copy waits for those before it, and a timestamp for everything. */
        if (i > 0 && command->barrier && !out->only_copies && command->kind != DRIVER_TIMESTAMP)
            NV_PUSH(&out->push, NV_WAIT_FOR_IDLE, 0);

        switch (command->kind) {
        case DRIVER_LAUNCH: send_launch(facts, list, i, out); break;
        case DRIVER_COPY:
            nv_push_copy(&out->push, command->copy.to, command->copy.from, command->copy.size_bytes,
                         release_of(list, i, out));
            break;
        case DRIVER_FILL:
            nv_push_fill(&out->push, command->copy.to, command->copy.word,
                         command->copy.size_bytes);
            break;
        case DRIVER_TIMESTAMP:
            nv_push_semaphore(&out->push, command->copy.to, 1,
                              NV_SEMAPHORE_RELEASE | NV_SEMAPHORE_AFTER_IDLE |
                                  NV_SEMAPHORE_TIMESTAMP);
            break;
        }
    }
}
