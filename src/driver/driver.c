/* What every driver needs: deadlines, fence values, threads and the loss of a device. */
#include "driver/driver.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

uint64_t driver_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t driver_deadline(uint64_t timeout_ns) {
    uint64_t deadline_ns;
    if (timeout_ns == KEEL_FOREVER ||
        __builtin_add_overflow(driver_now_ns(), timeout_ns, &deadline_ns))
        return KEEL_FOREVER;
    return deadline_ns;
}

struct timespec driver_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

void driver_cond_init(pthread_cond_t *cond) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool driver_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline_ns) {
    if (deadline_ns == KEEL_FOREVER)
        return pthread_cond_wait(cond, lock) == 0;
    struct timespec deadline = driver_timespec(deadline_ns);
    return pthread_cond_timedwait(cond, lock, &deadline) == 0;
}

bool driver_points_reached(const driver_point *points, size_t count, keel_wait_mode mode) {
    size_t reached = 0;
    for (size_t i = 0; i < count; i++)
        reached += driver_reached(points[i]);
    return reached == count || (mode == KEEL_WAIT_ANY && reached > 0);
}

bool driver_raise(driver_point point) {
    uint64_t value = atomic_load(point.fence->value);
    while (value < point.value)
        if (atomic_compare_exchange_weak(point.fence->value, &value, point.value))
            return true;
    return false;
}

void driver_lose(driver_device *device, const char *cause) {
    if (!atomic_exchange(&device->losing, true)) {
        error_set(&device->loss, KEEL_DEVICE_LOST, "the device is lost: %s", cause);
        atomic_store(&device->lost, true);
    }
    /* Another thread may be writing its own cause, and our caller counts on finding one. */
    while (!atomic_load(&device->lost))
        sched_yield();
}

keel_status driver_check_lost(driver_device *device, keel_error *err) {
    if (!atomic_load(&device->lost))
        return KEEL_OK;
    return error_set(err, KEEL_DEVICE_LOST, "%s", device->loss.message);
}

keel_status driver_timed_out(keel_error *err) {
    return error_set(err, KEEL_TIMEOUT, "timed out");
}

bool driver_parse_pci(const char *id, uint64_t *key) {
    unsigned domain, bus, slot, function;
    int length = 0;
    if (sscanf(id, "%8x:%2x:%2x.%1x%n", &domain, &bus, &slot, &function, &length) != 4) {
        domain = 0;
        if (sscanf(id, "%2x:%2x.%1x%n", &bus, &slot, &function, &length) != 3)
            return false;
    }
    *key = driver_pci_key(domain, bus, slot, function);
    return !id[length];
}

uint32_t driver_host_threads(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)CPU_COUNT(&allowed);
}

keel_status driver_thread_start(pthread_t *thread, void *(*run)(void *), void *context,
                                keel_error *err) {
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* Blocked, it would end the program without its crash handler. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code)
        return error_set(err, KEEL_DEVICE_ERROR, "cannot start a thread: %s", strerror(code));
    return KEEL_OK;
}
