/* The seam, as system calls. */
#include "driver/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/driver.h"

static int or_errno(int result) {
    return result < 0 ? -errno : result;
}

static int linux_access(UNUSED driver_system *system, const char *path) {
    return or_errno(access(path, R_OK | W_OK));
}

static int linux_link_name(UNUSED driver_system *system, const char *path,
                           char name[SYSTEM_NAME_BYTES]) {
    char target[PATH_MAX] = "";
    if (readlink(path, target, sizeof target - 1) < 0)
        return -errno;
    snprintf(name, SYSTEM_NAME_BYTES, "%.*s", SYSTEM_NAME_BYTES - 1, basename(target));
    return 0;
}

static int linux_open(UNUSED driver_system *system, const char *path) {
    return or_errno((int)TEMP_FAILURE_RETRY(open(path, O_RDWR | O_CLOEXEC)));
}

static void linux_close(UNUSED driver_system *system, int fd) {
    close(fd);
}

static int linux_ioctl(UNUSED driver_system *system, int fd, unsigned long request, void *args) {
    return or_errno((int)TEMP_FAILURE_RETRY(ioctl(fd, request, args)));
}

static int linux_mmap(UNUSED driver_system *system, int fd, uint64_t offset, size_t size_bytes,
                      void **out) {
    void *mapping = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (mapping == MAP_FAILED)
        return -errno;
    *out = mapping;
    return 0;
}

static void linux_munmap(UNUSED driver_system *system, void *mapping, size_t size_bytes) {
    munmap(mapping, size_bytes);
}

static int linux_poll(UNUSED driver_system *system, int fd, uint64_t timeout_ns) {
    struct pollfd file = {.fd = fd, .events = POLLIN};
    struct timespec timeout = driver_timespec(timeout_ns);
    if (ppoll(&file, 1, &timeout, NULL) < 0 && errno != EINTR)
        return -errno;
    return file.revents & (POLLHUP | POLLERR) ? -ENODEV : 0;
}

static void linux_ring_doorbell(UNUSED driver_system *system, volatile uint32_t *doorbell,
                                uint32_t token) {
    *doorbell = token;
}

static const char *linux_explain_fault(UNUSED driver_system *system) {
    return "the kernel's log has details, and the simulator (the device sim:TARGET) can name the "
           "instruction";
}

static void linux_destroy(UNUSED driver_system *system) {
}

driver_system *driver_system_linux(void) {
    static const driver_system calls = {
        .access = linux_access,
        .link_name = linux_link_name,
        .open = linux_open,
        .close = linux_close,
        .ioctl = linux_ioctl,
        .mmap = linux_mmap,
        .munmap = linux_munmap,
        .poll = linux_poll,
        .ring_doorbell = linux_ring_doorbell,
        .explain_fault = linux_explain_fault,
        .destroy = linux_destroy,
        .spin_ns = 2 * NS_PER_MS, /* So that waking from a sleep adds little to any wait. */
    };
    return (driver_system *)&calls;
}

bool driver_can_open_libraries(void) {
    return dlsym(RTLD_DEFAULT, "dlopen");
}
