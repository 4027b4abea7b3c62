/* The one seam between the drivers of cards and the machine. Linux is behind it, or the simulator.
 */
#pragma once

#include "base/util.h"

enum { SYSTEM_NAME_BYTES = 16 };

typedef struct driver_system driver_system;

/* Those that return an int return a negative errno when they fail. */
struct driver_system {
    /* Whether `open` would be allowed. It does not wake the card. */
    int (*access)(driver_system *system, const char *path);
    /* The last part of where a symbolic link leads. */
    int (*link_name)(driver_system *system, const char *path, char name[SYSTEM_NAME_BYTES]);
    int (*open)(driver_system *system, const char *path);
    void (*close)(driver_system *system, int fd);
    int (*ioctl)(driver_system *system, int fd, unsigned long request, void *args);
    int (*mmap)(driver_system *system, int fd, uint64_t offset, size_t size_bytes, void **out);
    void (*munmap)(driver_system *system, void *mapping, size_t size_bytes);
    /* Sleeps until the file has an event, a signal comes, or the time is up. */
    int (*poll)(driver_system *system, int fd, uint64_t timeout_ns);
    void (*ring_doorbell)(driver_system *system, volatile uint32_t *doorbell, uint32_t token);
    /* What is known of a fault beyond what the module reports. */
    const char *(*explain_fault)(driver_system *system);
    void (*destroy)(driver_system *system);

    uint64_t spin_ns; /* How long a wait should spin before it sleeps. */
};

/* A program linked with -static would crash in any library that it opened. */
bool driver_can_open_libraries(void);

/* It has no state, so every device shares it. */
driver_system *driver_system_linux(void);
