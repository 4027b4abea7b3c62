/* Read from the output of ptxas for each target. */
#include "isa/sass_abi.h"

#include <string.h>

#define LOW_FIELDS                                                                                 \
    .group_size = 0x0, .group_count = 0xc, .shared_window = 0x18, .local_window = 0x20,            \
    .stack_pointer = 0x28, .dynamic_shared = 0x2c, .processor_count = 0x10c

const sass_abi *sass_abi_of(unsigned sm) {
    static const sass_abi VOLTA = {LOW_FIELDS, .params = 0x160};
    static const sass_abi HOPPER = {LOW_FIELDS, .params = 0x210, .shared_base = 0x400};
    static const sass_abi BLACKWELL = {.group_size = 0x360,
                                       .group_count = 0x370,
                                       .shared_window = 0x2f0,
                                       .local_window = 0x2f8,
                                       .stack_pointer = 0x37c,
                                       .dynamic_shared = 0x2ac,
                                       .processor_count = 0x2d0,
                                       .params = SASS_ABI_MAX_HEAD_BYTES,
                                       .shared_base = 0x400};
    return sm < 90 ? &VOLTA : sm < 100 ? &HOPPER : &BLACKWELL;
}

void sass_abi_write_head(const sass_abi *abi, const sass_abi_launch *launch, char *head) {
    memset(head, 0, abi->params);
    memcpy(head + abi->group_size, launch->group_size, 3 * sizeof *launch->group_size);
    memcpy(head + abi->group_count, launch->groups, 3 * sizeof *launch->groups);
    memcpy(head + abi->shared_window, &launch->shared_window, sizeof launch->shared_window);
    memcpy(head + abi->local_window, &launch->local_window, sizeof launch->local_window);
    memcpy(head + abi->stack_pointer, &(uint32_t){SASS_ABI_STACK_TOP}, sizeof(uint32_t));
    memcpy(head + abi->dynamic_shared, &launch->dynamic_shared_bytes, sizeof(uint32_t));
    memcpy(head + abi->processor_count, &launch->processor_count, sizeof(uint32_t));
}
