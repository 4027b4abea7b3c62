/* Runs one launch on simulated multiprocessors. The command processor decodes a QMD into a
 * sim_launch; this side knows instructions and nothing of packets. */
#pragma once

#include "base/error.h"
#include "sim/memory.h"

enum { SIM_BANKS = 8 };

enum { SIM_PROCESSORS = 8 }; /* Each runs one workgroup at a time. */

typedef struct sim_launch {
    unsigned sm; /* Such as 90. */
    uint64_t program_va;
    uint32_t groups[3], group_size[3];
    uint32_t registers, barriers;
    uint32_t shared_bytes; /* As the QMD says: with the reserved first 0x400. */
    uint32_t local_bytes;  /* As the QMD says: per thread, ending at the top of the local window. */
    uint64_t shared_window, local_window; /* Where generic addresses reach those memories. */
    struct {
        uint64_t gpu_va;
        uint32_t size_bytes; /* 0 if the bank is not valid. */
    } banks[SIM_BANKS];
    bool is_cautious; /* Holds the code to the safe distances, not the least that ptxas leaves. */
    uint64_t seed;    /* Chooses warp order and latencies. */
} sim_launch;

typedef struct sim_grid sim_grid;

keel_status sim_grid_create(const sim_launch *launch, sim_memory memory, sim_grid **out,
                            keel_error *err);

/* Issues about `budget` warp instructions, so that an endless kernel blocks nothing else. A fault
 * or hazard gives KEEL_DEVICE_LOST, and names the instruction, its address and the thread. */
keel_status sim_grid_step(sim_grid *grid, uint64_t budget, bool *done, keel_error *err);

/* Warp instructions so far, but for NOPs. */
uint64_t sim_grid_executed(const sim_grid *grid);

void sim_grid_destroy(sim_grid *grid);
