/* Lists: commands for the driver, with their barriers placed, and the objects that they use. */
#pragma once

#include "runtime/device.h"

struct keel_list {
    object base;
    driver_list driver;
    size_t command_capacity;
    object **objects;
    size_t object_count, object_capacity;

    bool explicit_barriers, barrier_due;
    struct list_access *accesses; /* What the commands since the last barrier touch. */
    size_t access_count, access_capacity;
};

/* The result has a reference but is no handle. */
keel_status list_new(keel_device *device, keel_list **out, keel_error *err);
