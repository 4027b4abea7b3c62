/* Runs SPIR-V on the system's first Vulkan device, as a peer that shares no code with keel. */
#pragma once

#include "keel/keel.h"

typedef struct vulkan_peer vulkan_peer;

/* Host memory for one of an entry point's parameters, which a run reads and writes. */
typedef struct vulkan_argument {
    const keel_parameter *parameter;
    void *bytes;
    uint64_t size_bytes;
} vulkan_argument;

enum { VULKAN_MAX_ARGUMENTS = 64 };

/* Runs one workgroup. The first run opens `*peer`, which then stays open. */
keel_status vulkan_run(vulkan_peer **peer, const keel_source *spirv, const char *entry,
                       const vulkan_argument *arguments, size_t count, keel_error *err);
