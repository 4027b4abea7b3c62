/* The channels of one of NVIDIA's cards, under either module. */
#pragma once

#include "hw/nv_push.h"
#include "hw/nv_rm.h"
#include "sim/grid.h"
#include "sim/machine.h"
#include "sim/overlap.h"

/* Fewer multiprocessors than any real Hopper, so that stacks fit a small `vram`. */
enum { SIM_SMS_PER_TPC = 2, SIM_TPCS = SIM_PROCESSORS / SIM_SMS_PER_TPC };

typedef struct sim_channel sim_channel;

/* ---- nv_channel.c: the host engine and the copy engine ---- */

enum { SIM_METHODS = 1 << 16, SIM_CACHE_SLOTS = 256 };

/* What a cache may still hold for an address. */
typedef struct sim_cached {
    uint64_t gpu_va, hash;
} sim_cached;

/* A QMD that was sent, then each that it names in turn. */
typedef struct sim_chain {
    struct sim_chain *next;
    sim_channel *channel;
    uint32_t number;
    uint64_t qmd_va;
    nv_qmd qmd;
    sim_grid *grid; /* NULL for a launch of no workgroups. */
} sim_chain;

struct sim_channel {
    sim_machine *machine;
    uint64_t ring_va;
    uint32_t ring_entries;
    bool has_compute, has_copy, dead;
    nv_xid cause;    /* Of its death. */
    bool interrupts; /* Until the module has heard it. */

    uint32_t get, put; /* `put` is as the last doorbell found it. */
    uint64_t push_va, push_words;
    nv_push_reader reader;
    bool stalled; /* On `method`, which it will try again. */
    uint32_t method;
    uint32_t state[SIM_METHODS]; /* The last data of each method. */
    bool compute_bound, copy_bound, copy_unflushed;

    sim_chain *chains;
    uint32_t chains_sent; /* Since it was last idle. */
    sim_overlap overlap;
    bool data_stale;
    sim_cached cached_code[SIM_CACHE_SLOTS], cached_banks[SIM_CACHE_SLOTS];
    uint64_t cached_qmds[SIM_CACHE_SLOTS];
};

/* Starts on the words that a ring entry names. */
void sim_channel_take_entry(sim_channel *channel, uint64_t entry);
sim_progress sim_channel_step(sim_channel *channel);
/* Kills the channel. */
PRINTF_LIKE(3) void sim_channel_fault(sim_channel *channel, nv_xid xid, const char *format, ...);

/* The value of a pair of methods, the high word first. */
static inline uint64_t sim_pair(const sim_channel *channel, nv_method high) {
    return (uint64_t)channel->state[high] << 32 | channel->state[high + 1];
}

/* ---- nv_compute.c: the compute engine ---- */

/* False if the method must wait. */
bool sim_compute_method(sim_channel *channel, uint32_t method);
/* Runs a little of one of the launches that have been sent. There must be one. */
void sim_compute_step(sim_channel *channel);
void sim_compute_abandon(sim_channel *channel);
