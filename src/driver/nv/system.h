/* The one seam between the NVIDIA driver and the machine. Linux is behind it, or the simulator. */
#pragma once

#include "base/util.h"

typedef struct nv_system nv_system;

/* Those that return an int return a negative errno when they fail. */
struct nv_system {
    /* Whether `open` would be allowed. It does not wake the card. */
    int (*access)(nv_system *system, const char *path);
    int (*open)(nv_system *system, const char *path);
    void (*close)(nv_system *system, int fd);
    int (*ioctl)(nv_system *system, int fd, unsigned long request, void *args);
    int (*mmap)(nv_system *system, int fd, size_t size_bytes, void **out);
    void (*munmap)(nv_system *system, void *mapping, size_t size_bytes);
    /* Sleeps until the file has an event, a signal comes, or the time is up. */
    int (*poll)(nv_system *system, int fd, uint64_t timeout_ns);
    void (*ring_doorbell)(nv_system *system, volatile uint32_t *doorbell, uint32_t token);
    /* What is known of a fault beyond the error notifier's code. */
    const char *(*explain_fault)(nv_system *system);
    void (*destroy)(nv_system *system);

    uint64_t spin_ns; /* How long a wait should spin before it sleeps. */
};

/* It has no state, so every device shares it. */
nv_system *nv_system_linux(void);
