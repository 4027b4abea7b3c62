/* The driver for the host's own processors. */
#pragma once

#include "driver/driver.h"

keel_device_info cpu_describe(void);
keel_status cpu_open(driver_device **out, keel_error *err);
