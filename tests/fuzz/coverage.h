/* Which IR operations and SASS opcodes the programs have compiled to. */
#pragma once

#include <stdatomic.h>

#include "fuzz/program.h"

enum { MAX_OPCODES = 256 };

/* Processes may share one. */
typedef struct coverage {
    atomic_bool ir[MAX_OPCODES], sass[MAX_OPCODES];
} coverage;

void coverage_add(coverage *seen, const program *p);
void coverage_print(const coverage *seen);
