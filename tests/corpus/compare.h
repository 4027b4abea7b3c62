/* Runs a kernel and its twins on seeded buffers, on several devices, and compares what they leave.
 */
#pragma once

#include "keel/keel.h"

enum { MAX_DEVICES = 4 };

/* Each device is opened on first use, and again after a fault or a timeout. */
typedef struct devices {
    const char *ids[MAX_DEVICES];
    keel_device *open[MAX_DEVICES];
    size_t count;
} devices;

typedef enum comparison {
    COMPARISON_NONE,    /* It writes no buffer, or cannot run on seeded ones. */
    COMPARISON_TIMEOUT, /* It did not end on the first device. */
    COMPARISON_SAME,
    COMPARISON_DIFFERENT, /* `err` says where. */
} comparison;

/* The first module, on the first device, is the reference. A module that lacks the entry point is
 * left out; `*twins` counts the others, but for the first. */
comparison compare_entry(devices *on, keel_module *const *modules, size_t module_count,
                         const keel_entry *entry, size_t *twins, keel_error *err);
