/* The threads that help a queue's own thread through a launch. They start on first use. */
#pragma once

#include "back/cpu/execute.h"
#include "driver/driver.h"

typedef struct cpu_pool {
    driver_device *device;
    atomic_bool cancel; /* Set by a fault or by cpu_pool_finish; no launch runs afterwards. */
    pthread_mutex_t lock;
    pthread_cond_t posted, left;
    struct cpu_posting *postings;
    struct cpu_helper *helpers;
    uint32_t helper_count;
} cpu_pool;

void cpu_pool_init(cpu_pool *pool, driver_device *device);

/* Runs a whole launch, using `worker` for this thread's share. A failure loses the device. */
void cpu_pool_run(cpu_pool *pool, cpu_worker *worker, const cpu_program *program,
                  cpu_dispatch dispatch);

/* No cpu_pool_run may be under way. */
void cpu_pool_finish(cpu_pool *pool);
