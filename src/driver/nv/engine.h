/* The part of the NVIDIA driver that knows the card and no kernel module: programs, methods and
 * QMDs. NVIDIA's own module (device.h) and nouveau (nouveau.c) both use it. */
#pragma once

#include "driver/pools.h"
#include "hw/nv_chip.h"
#include "hw/nv_push.h"

/* Where generic addresses reach local and shared memory: far above any that the module picks. */
#define NV_LOCAL_WINDOW 0x729300000000ULL
#define NV_SHARED_WINDOW 0x729400000000ULL

/* What the module says of an open card. */
typedef struct nv_facts {
    const nv_chip *chip;
    uint32_t tpc_count, warps_per_sm, sms_per_tpc;
} nv_facts;

static inline uint32_t nv_processors(const nv_facts *facts) {
    return facts->tpc_count * facts->sms_per_tpc;
}

/* ---- engine.c ---- */

typedef struct nv_program {
    driver_program base;
    pool_memory memory;
    uint32_t registers, barriers, parameter_bytes;
    uint32_t shared_bytes, local_bytes; /* With what the ABI reserves. */
    uint32_t literal_bytes;
    uint64_t literal_va;
    kernel_bank banks[KERNEL_BUFFER_BANKS];
} nv_program;

/* Fills in the target and the limits. */
void nv_describe(const nv_facts *facts, keel_device_info *info);

/* The card may run it only after nv_push_new_code. */
keel_status nv_program_create(const nv_chip *chip, pools *memory, const kernel_code *code,
                              driver_program **out, keel_error *err);
void nv_program_destroy(pools *memory, driver_program *program);

/* Local memory: a stack for every thread that the card can hold at once. */
uint64_t nv_stacks_bytes(const nv_facts *facts, uint32_t thread_bytes);

/* These set the state of a channel, which must be idle. The first comes before anything else. */
void nv_push_engines(nv_push *push, const nv_chip *chip, bool computes);
void nv_push_stacks(nv_push *push, const nv_facts *facts, uint64_t gpu_va, uint32_t thread_bytes);
void nv_push_new_code(nv_push *push);

/* ---- encode.c ---- */

/* Where a list's methods, QMDs and constant banks go. All zeros only measures them. */
typedef struct nv_encoder {
    nv_push push;
    driver_memory data; /* Aligned for a QMD. */
    uint64_t data_bytes;
    uint32_t local_bytes; /* The most that a thread of any launch needs. */
    bool only_copies;     /* The channel has no compute engine. */
    nv_release release;   /* For the list's last command. */
    tracer trace;         /* For each QMD that is written. */
} nv_encoder;

/* The channel must be idle when the methods start. */
void nv_encode_list(const nv_facts *facts, const driver_list *list, nv_encoder *out);
/* Whether the list's last command can report the end of them all. */
bool nv_can_release(const nv_chip *chip, const driver_list *list);
