/* Runs a PTX program through NVIDIA's own driver and compiler, which share nothing with keel. */
#pragma once

#include "fuzz/trial.h"

/* The first call loads libcuda.so.1 into `*state`, where it stays until the process ends. */
outcome cuda_run(struct cuda **state, const program *p, const trial_data *data, uint64_t timeout_ns,
                 uint32_t *result, keel_error *err);
