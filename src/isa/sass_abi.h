/* What a kernel and its launcher agree on. It is CUDA's ABI, so that keel's cubins run under the
 * CUDA driver and the output of ptxas runs under keel. */
#pragma once

#include <stdint.h>

/* What differs between chips. All but the last are byte offsets in constant bank 0. */
typedef struct sass_abi {
    uint16_t group_size, group_count;     /* Three words each. */
    uint16_t shared_window, local_window; /* 64 bits each: generic addresses of those memories. */
    uint16_t stack_pointer;               /* Holds SASS_ABI_STACK_TOP. */
    uint16_t dynamic_shared;              /* Bytes of shared memory that the launch added. */
    uint16_t processor_count;
    uint16_t params;
    uint16_t shared_base; /* Shared memory below this is reserved. */
} sass_abi;

const sass_abi *sass_abi_of(unsigned sm);

typedef struct sass_abi_launch {
    const uint32_t *group_size, *groups;
    uint64_t shared_window, local_window;
    uint32_t dynamic_shared_bytes, processor_count;
} sass_abi_launch;

/* Writes bank 0 up to the parameters. The descriptor for desc[UR] accesses stays zero, which works.
 */
void sass_abi_write_head(const sass_abi *abi, const sass_abi_launch *launch, char *head);

enum {
    SASS_ABI_MAX_HEAD_BYTES = 0x380,
    SASS_ABI_MAX_PARAM_BYTES = 32764,
    SASS_ABI_BANK_BYTES = 0x10000,
    SASS_ABI_CONSTANTS_BANK = 3, /* In a cubin: the module's constant variables. */
    SASS_ABI_GLOBALS_BANK = 4,   /* In a cubin: the addresses of the module's variables. */

    /* A thread's local memory ends at the top of the window. The stack grows down from under a
     * reserved part, so a launch asks for the stack's bytes plus SASS_ABI_LOCAL_RESERVED. */
    SASS_ABI_WINDOW_BYTES = 0x1000000,
    SASS_ABI_LOCAL_RESERVED = 0x240,
    SASS_ABI_STACK_TOP = SASS_ABI_WINDOW_BYTES - SASS_ABI_LOCAL_RESERVED,
    SASS_ABI_STACK_REGISTER = 1,

    /* A launch declares the highest register's index plus this. Fewer is a fault. */
    SASS_ABI_REGISTER_SLACK = 3,
    SASS_ABI_MAX_REGISTERS = 255,

    /* Code starts aligned, and ends with a branch to itself and NOPs up to the same alignment. */
    SASS_ABI_CODE_ALIGN = 128,
    SASS_ABI_MIN_TRAILING_NOPS = 8,
    SASS_ABI_PREFETCH_BYTES = 2048, /* Must be mapped after the code. */
};
