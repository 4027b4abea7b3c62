/* Records commands. One gets a barrier if it writes a range that a command since the last barrier
 * uses, or uses a range that one writes. A command that is refused leaves the list as it was. */
#include "runtime/list.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/launch.h"
#include "runtime/sized.h"

/* Past so many ranges, a barrier costs less than comparing with them all. */
enum { MAX_ACCESSES = 1024 };

typedef struct list_access {
    uint64_t start, end;
    bool written;
} list_access;

/* ---- Barriers ---- */

static list_access access_of(const buffer_use *use) {
    /* The same host memory may be imported twice, at two device addresses. */
    const driver_memory *memory = use->buffer->memory;
    uint64_t start = (memory->mapping ? (uintptr_t)memory->mapping : memory->address);
    start += use->offset_bytes;
    return (list_access){start, start + use->size_bytes, use->written};
}

static bool conflict(list_access a, list_access b) {
    return (a.written || b.written) && a.start < b.end && b.start < a.end;
}

static bool needs_barrier(const keel_list *list, const buffer_use *uses, size_t count) {
    if (list->barrier_due || list->access_count + count > MAX_ACCESSES)
        return true;
    for (const buffer_use *use = uses; use < uses + count; use++)
        for (size_t i = 0; i < list->access_count && (use->read || use->written); i++)
            if (conflict(access_of(use), list->accesses[i]))
                return true;
    return false;
}

/* ---- Recording ---- */

/* `items` points to the array's pointer. */
static bool reserve(void *items, size_t *capacity, size_t needed, size_t item_bytes) {
    if (needed <= *capacity)
        return true;
    void *array;
    memcpy(&array, items, sizeof array);
    size_t larger = MAX(needed, 2 * *capacity);
    if (!(array = reallocarray(array, larger, item_bytes)))
        return false;
    memcpy(items, &array, sizeof array);
    *capacity = larger;
    return true;
}

static void keep(keel_list *list, object *item) {
    object_retain(item);
    list->objects[list->object_count++] = item;
}

static keel_status append(keel_list *list, driver_command command, keel_kernel *kernel,
                          const buffer_use *uses, size_t count, keel_error *err) {
    driver_list *driver = &list->driver;
    if (!reserve(&driver->commands, &list->command_capacity, driver->count + 1, sizeof command) ||
        !reserve(&list->objects, &list->object_capacity, list->object_count + count + 1,
                 sizeof *list->objects) ||
        !reserve(&list->accesses, &list->access_capacity, list->access_count + count,
                 sizeof *list->accesses))
        return driver_no_host_memory(err);

    bool conflicts_with_all =
        kernel && !list->explicit_barriers && module_uses_raw_pointers(kernel->entry);
    command.barrier = (conflicts_with_all && driver->count) || needs_barrier(list, uses, count);
    driver->commands[driver->count++] = command;
    list->barrier_due = conflicts_with_all;
    if (command.barrier)
        list->access_count = 0;
    if (kernel)
        keep(list, &kernel->base);
    for (const buffer_use *use = uses; use < uses + count; use++) {
        keep(list, &use->buffer->base);
        if (!list->explicit_barriers && (use->read || use->written))
            list->accesses[list->access_count++] = access_of(use);
    }
    return KEEL_OK;
}

static keel_status check_open(const keel_list *list, keel_error *err) {
    const keel_device *device = list->base.device;
    if (list->driver.submitted)
        return error_set(err, KEEL_BAD_CALL,
                         "the list has been submitted, so it takes no more commands");
    return device->ops->check(device->driver, err);
}

static keel_status add_launch(keel_list *list, const keel_launch *launch, keel_error *err) {
    void *parameters = calloc(1, launch->kernel->code->parameter_bytes + 1);
    if (!parameters)
        return driver_no_host_memory(err);
    launch_plan plan;
    keel_status status = launch_check(launch, parameters, &plan, err);
    if (status == KEEL_OK && (plan.command.groups[0] || plan.command.indirect_address)) {
        driver_command command = {.kind = DRIVER_LAUNCH, .launch = plan.command};
        status = append(list, command, launch->kernel, plan.uses, plan.use_count, err);
        if (status == KEEL_OK)
            return KEEL_OK; /* NOLINT(clang-analyzer-unix.Malloc): the command owns the block. */
    }
    free(parameters);
    return status;
}

keel_status keel_list_launch(keel_list *list, const keel_launch *launch, keel_error *err) {
    if (!list || !launch)
        return null_argument(__func__, err);
    keel_launch wanted;
    keel_status status = SIZED_READ(&wanted, launch, err);
    if (status == KEEL_OK)
        status = object_check(wanted.kernel, list->base.device, "the launch's kernel", err);
    if (status != KEEL_OK)
        return status;

    status = check_open(list, err);
    if (status == KEEL_OK)
        status = kernel_fit_launch(&wanted, err);
    if (status == KEEL_OK)
        status = add_launch(list, &wanted, err);
    return device_context(list->base.device, status, err, "launching '%s'",
                          wanted.kernel->entry->name);
}

static keel_status check_uses(const keel_list *list, const buffer_use *uses, size_t count,
                              keel_error *err) {
    keel_status status = check_open(list, err);
    for (const buffer_use *use = uses; use < uses + count && status == KEEL_OK; use++) {
        status = object_check(use->buffer, list->base.device, "a buffer", err);
        if (status == KEEL_OK)
            status = buffer_check_range(use->buffer, use->offset_bytes, use->size_bytes, err);
    }
    return status;
}

keel_status keel_list_copy(keel_list *list, keel_buffer *to, uint64_t to_offset_bytes,
                           keel_buffer *from, uint64_t from_offset_bytes, uint64_t size_bytes,
                           keel_error *err) {
    if (!list || !to || !from)
        return null_argument(__func__, err);
    const buffer_use uses[] = {{to, to_offset_bytes, size_bytes, .written = true},
                               {from, from_offset_bytes, size_bytes, .read = true}};
    keel_status status = check_uses(list, uses, COUNT_OF(uses), err);
    bool same_space = !to->memory->mapping == !from->memory->mapping;
    if (status == KEEL_OK && same_space && conflict(access_of(&uses[0]), access_of(&uses[1])))
        status = error_set(err, KEEL_BAD_INPUT, "its source and target overlap");
    if (status == KEEL_OK && size_bytes) {
        driver_command command = {.kind = DRIVER_COPY,
                                  .copy = {.to = to->memory->address + to_offset_bytes,
                                           .from = from->memory->address + from_offset_bytes,
                                           .size_bytes = size_bytes}};
        status = append(list, command, NULL, uses, COUNT_OF(uses), err);
    }
    return device_context(list->base.device, status, err, "recording a copy");
}

keel_status keel_list_fill(keel_list *list, keel_buffer *buffer, uint64_t offset_bytes,
                           uint64_t size_bytes, uint32_t word, keel_error *err) {
    if (!list || !buffer)
        return null_argument(__func__, err);
    buffer_use use = {buffer, offset_bytes, size_bytes, .written = true};
    keel_status status = check_uses(list, &use, 1, err);
    if (status == KEEL_OK && (offset_bytes | size_bytes) % sizeof word)
        status = error_set(err, KEEL_BAD_INPUT,
                           "the offset %" PRIu64 " and the size %" PRIu64 " must be multiples of 4",
                           offset_bytes, size_bytes);
    if (status == KEEL_OK && size_bytes) {
        driver_command command = {.kind = DRIVER_FILL,
                                  .copy = {.to = buffer->memory->address + offset_bytes,
                                           .size_bytes = size_bytes,
                                           .word = word}};
        status = append(list, command, NULL, &use, 1, err);
    }
    return device_context(list->base.device, status, err, "recording a fill");
}

keel_status keel_list_barrier(keel_list *list, keel_error *err) {
    if (!list)
        return null_argument(__func__, err);
    keel_status status = check_open(list, err);
    if (status == KEEL_OK)
        list->barrier_due = true;
    return device_context(list->base.device, status, err, "recording a barrier");
}

/* ---- Lifetime ---- */

static void finish(object *item) {
    keel_list *list = (keel_list *)item;
    if (list->driver.encoded)
        item->device->ops->list_forget(item->device->driver, &list->driver);
    for (size_t i = 0; i < list->driver.count; i++)
        if (list->driver.commands[i].kind == DRIVER_LAUNCH)
            free((void *)list->driver.commands[i].launch.parameters);
    for (size_t i = 0; i < list->object_count; i++)
        object_drop(list->objects[i]);
    free(list->driver.commands);
    free(list->objects);
    free(list->accesses);
}

keel_status list_new(keel_device *device, keel_list **out, keel_error *err) {
    return object_new(device, sizeof **out, finish, out, err);
}

keel_status keel_list_create(keel_device *device, const keel_list_options *options, keel_list **out,
                             keel_error *err) {
    if (object_check_call(device, out, __func__, err) != KEEL_OK)
        return KEEL_BAD_CALL;
    keel_list_options wanted;
    keel_list *list = NULL;
    keel_status status = SIZED_READ(&wanted, options, err);
    if (status == KEEL_OK)
        status = list_new(device, &list, err);
    if (status == KEEL_OK)
        list->explicit_barriers = wanted.explicit_barriers;
    return object_hand_out(list, device_context(device, status, err, "creating a list"), out);
}

void keel_list_release(keel_list *list) {
    object_release(list);
}
