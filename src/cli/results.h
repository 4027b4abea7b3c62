/* --print and --save. */
#pragma once

#include "cli/arguments.h"

/* Before the run: marks the arguments to read back, and fails on a bad name or path. */
void results_plan(arguments *args, const options *opts);

void results_write(const arguments *args, const options *opts, const keel_device_info *device);
