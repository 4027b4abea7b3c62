/* Everything that can be wrong with a launch, and how the error says so. */
#include "runtime/launch.h"

#include <inttypes.h>
#include <stdio.h>

enum { BINDING_ALIGN = 16, MAX_GROUP_DEPTH = 64 };

/* ---- Sizes ---- */

keel_status launch_check_limits(const keel_kernel *kernel, const uint32_t group_size[3],
                                uint32_t shared_bytes, keel_error *err) {
    const keel_device_info *info = &kernel->base.device->driver->info;
    uint32_t limit = kernel->program->max_group_threads;
    uint64_t area = (uint64_t)group_size[0] * group_size[1];
    if (area > info->max_group_threads || area * group_size[2] > info->max_group_threads ||
        group_size[2] > MAX_GROUP_DEPTH)
        return error_set(err, KEEL_BAD_INPUT,
                         "a workgroup of %u x %u x %u threads is too large: the device allows %u "
                         "in all, and %d in z",
                         group_size[0], group_size[1], group_size[2], info->max_group_threads,
                         MAX_GROUP_DEPTH);
    if (area * group_size[2] > limit)
        return error_set(err, KEEL_BAD_INPUT,
                         "with %u registers a thread, a workgroup can have only %u threads",
                         kernel->code->registers, limit);

    uint64_t total_bytes = (uint64_t)kernel->code->shared_bytes + shared_bytes;
    if (total_bytes > info->max_shared_bytes)
        return error_set(err, KEEL_BAD_INPUT,
                         "it needs %" PRIu64 " bytes of workgroup memory, and the device has %u",
                         total_bytes, info->max_shared_bytes);
    return KEEL_OK;
}

static bool is_set(const uint32_t size[3]) {
    return size[0] || size[1] || size[2];
}

static keel_status read_group_size(const keel_launch *launch, uint32_t size[3], keel_error *err) {
    const uint32_t *fixed = launch->kernel->code->group_size, *given = launch->group_size;
    const uint32_t asked[3] = {given[0], MAX(given[1], 1), MAX(given[2], 1)};
    if (is_set(fixed) && is_set(given) && memcmp(fixed, asked, sizeof asked))
        return error_set(err, KEEL_BAD_INPUT, "the kernel fixes its workgroup at %u x %u x %u",
                         fixed[0], fixed[1], fixed[2]);
    memcpy(size, is_set(fixed) ? fixed : asked, sizeof asked);
    if (!size[0] || !size[1] || !size[2])
        return error_set(err, KEEL_BAD_INPUT,
                         "the kernel needs the launch to give a group_size (in Python, block)");
    return launch_check_limits(launch->kernel, size, launch->shared_bytes, err);
}

static keel_status read_indirect(const keel_launch *launch, launch_plan *plan, keel_error *err) {
    buffer_use use = {launch->indirect, launch->indirect_offset_bytes, sizeof plan->command.groups,
                      .read = true};
    keel_status status = object_check(use.buffer, launch->kernel->base.device, "the buffer", err);
    if (status == KEEL_OK)
        status = buffer_check_range(use.buffer, use.offset_bytes, use.size_bytes, err);
    if (status == KEEL_OK && use.offset_bytes % sizeof(uint32_t))
        status = error_set(err, KEEL_BAD_INPUT, "the offset is not a multiple of 4");
    if (status != KEEL_OK)
        return error_wrap(err, status, "the indirect size");
    plan->command.indirect_address = use.buffer->memory->address + use.offset_bytes;
    plan->uses[plan->use_count++] = use;
    return KEEL_OK;
}

static keel_status read_groups(const keel_launch *launch, launch_plan *plan, keel_error *err) {
    bool by_threads = is_set(launch->threads);
    if (by_threads + is_set(launch->groups) + (launch->indirect != NULL) > 1)
        return error_set(err, KEEL_BAD_CALL, "give only one of groups, threads and indirect");
    if (launch->indirect)
        return read_indirect(launch, plan, err);

    const uint32_t *limits = launch->kernel->base.device->driver->info.max_groups;
    for (unsigned axis = 0; axis < 3; axis++) {
        uint32_t groups =
            by_threads ? (uint32_t)div_up(launch->threads[axis], plan->command.group_size[axis])
                       : launch->groups[axis];
        if (groups > limits[axis])
            return error_set(err, KEEL_BAD_INPUT,
                             "%u workgroups in %c are more than the device's limit of %u", groups,
                             "xyz"[axis], limits[axis]);
        plan->command.groups[axis] = axis == 0 ? groups : MAX(groups, 1);
    }
    return KEEL_OK;
}

/* ---- Bindings ---- */

static bool names(const keel_binding *binding, const keel_parameter *parameter) {
    if (parameter->kind == KEEL_PARAMETER_GLOBAL)
        return false;
    if (binding->name)
        return !strcmp(binding->name, parameter->name);
    return binding->group == parameter->group && binding->binding == parameter->binding;
}

static bool module_has_buffer(const keel_module *module, const keel_binding *binding) {
    const keel_parameter *parameter;
    for (size_t i = 0; (parameter = keel_module_parameter(module, i)); i++)
        if (parameter->kind != KEEL_PARAMETER_BYTES && names(binding, parameter))
            return true;
    return false;
}

/* Ends the error with the names that the kernel does have. */
static keel_status list_buffers(const keel_kernel *kernel, keel_error *err) {
    uint32_t count;
    const module_buffer *buffers = module_buffers(kernel->entry, &count);
    for (uint32_t i = 0; err && i < count; i++) {
        const keel_parameter *parameter = buffers[i].parameter;
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof err->message - used, "%s '%s' (%u.%u)",
                 i ? "," : "; the kernel uses", parameter->name, parameter->group,
                 parameter->binding);
    }
    return KEEL_BAD_INPUT;
}

static keel_status no_such_buffer(const keel_kernel *kernel, const keel_binding *binding,
                                  keel_error *err) {
    if (binding->name)
        error_set(err, KEEL_BAD_INPUT, "no buffer is named '%s'", binding->name);
    else
        error_set(err, KEEL_BAD_INPUT, "no buffer has group %u and binding %u", binding->group,
                  binding->binding);
    return list_buffers(kernel, err);
}

static keel_status bind_buffer(const keel_device *device, const keel_binding *binding,
                               const module_buffer *slot, buffer_use *use, keel_error *err) {
    keel_buffer *buffer = binding->buffer;
    uint64_t offset = binding->offset_bytes, size = binding->size_bytes;
    if (use->buffer)
        return error_set(err, KEEL_BAD_INPUT, "it is given twice");
    keel_status status = object_check(buffer, device, "the buffer", err);
    if (status == KEEL_OK)
        status = buffer_check_range(buffer, offset, size, err);
    if (status != KEEL_OK)
        return status;

    size = size ? size : buffer->size_bytes - offset;
    if (offset % BINDING_ALIGN)
        return error_set(err, KEEL_BAD_INPUT, "the offset %" PRIu64 " is not a multiple of %d",
                         offset, BINDING_ALIGN);
    if (slot->parameter->kind == KEEL_PARAMETER_UNIFORM &&
        (keel_buffer_address(buffer) + offset) % KERNEL_BANK_ALIGN)
        return error_set(err, KEEL_BAD_INPUT,
                         "a uniform buffer must start at a multiple of %d bytes; change its offset",
                         KERNEL_BANK_ALIGN);
    if (size < slot->parameter->min_bytes)
        return error_set(err, KEEL_BAD_INPUT,
                         "the buffer is too small: %" PRIu64 " bytes are bound, and %s needs at "
                         "least %" PRIu64,
                         size, slot->parameter->type->name, slot->parameter->min_bytes);
    *use = (buffer_use){buffer, offset, size, slot->read, slot->written};
    return KEEL_OK;
}

static keel_status read_bindings(const keel_launch *launch, launch_plan *plan, keel_error *err) {
    const keel_kernel *kernel = launch->kernel;
    const module_buffer *slots = module_buffers(kernel->entry, &plan->use_count);
    memset(plan->uses, 0, plan->use_count * sizeof *plan->uses);
    if (launch->binding_count && !launch->bindings)
        return error_set(err, KEEL_BAD_CALL, "the bindings are NULL");
    for (uint32_t slot = 0; kernel->globals && slot < plan->use_count; slot++)
        if (slots[slot].parameter->kind == KEEL_PARAMETER_GLOBAL) {
            keel_buffer *global = globals_find(kernel, slots[slot].parameter->name);
            plan->uses[slot] =
                (buffer_use){global, 0, global->size_bytes, slots[slot].read, slots[slot].written};
        }

    for (size_t i = 0; i < launch->binding_count; i++) {
        const keel_binding *binding = &launch->bindings[i];
        bool used = false;
        for (uint32_t slot = 0; slot < plan->use_count; slot++) {
            if (!names(binding, slots[slot].parameter))
                continue;
            used = true;
            keel_status status =
                bind_buffer(kernel->base.device, binding, &slots[slot], &plan->uses[slot], err);
            if (status != KEEL_OK)
                return error_wrap(err, status, "binding '%s'", slots[slot].parameter->name);
        }
        if (!used && !module_has_buffer(kernel->module, binding))
            return no_such_buffer(kernel, binding, err);
    }
    return KEEL_OK;
}

static keel_status write_parameters(const keel_launch *launch, const launch_plan *plan,
                                    char *parameters, keel_error *err) {
    const keel_entry *entry = launch->kernel->entry;
    if (entry->byte_count && (!launch->bytes || launch->byte_count < entry->byte_count))
        return error_set(err, KEEL_BAD_INPUT, "the kernel takes %u bytes, and the launch has %zu",
                         entry->byte_count, launch->bytes ? launch->byte_count : 0);
    if (entry->byte_count)
        memcpy(parameters, launch->bytes, entry->byte_count);

    uint32_t count;
    const module_buffer *slots = module_buffers(entry, &count);
    for (uint32_t i = 0; i < count; i++) {
        const buffer_use *use = &plan->uses[i];
        if (!use->buffer) {
            error_set(err, KEEL_BAD_INPUT, "nothing is bound to '%s'", slots[i].parameter->name);
            return list_buffers(launch->kernel, err);
        }
        kernel_buffer bound = {.address = use->buffer->memory->address + use->offset_bytes};
        if (slots[i].array_stride_bytes && use->size_bytes > slots[i].array_offset_bytes) {
            uint64_t array_bytes = use->size_bytes - slots[i].array_offset_bytes;
            bound.length =
                (uint32_t)MIN(array_bytes / slots[i].array_stride_bytes, KERNEL_MAX_LENGTH);
        }
        memcpy(parameters + kernel_buffer_offset(entry->byte_count, i), &bound, sizeof bound);
    }
    return KEEL_OK;
}

keel_status launch_check(const keel_launch *wanted, launch_plan *out, keel_error *err) {
    keel_launch fitted = *wanted, *launch = &fitted;
    keel_status status = kernel_fit_launch(launch, err);
    char *parameters = memset(out->parameters, 0, launch->kernel->code->parameter_bytes);
    out->kernel = launch->kernel;
    out->command = (driver_launch){.program = launch->kernel->program,
                                   .parameters = parameters,
                                   .shared_bytes = launch->shared_bytes};
    if (status == KEEL_OK)
        status = read_bindings(launch, out, err);
    if (status == KEEL_OK)
        status = write_parameters(launch, out, parameters, err);
    if (status == KEEL_OK)
        status = read_group_size(launch, out->command.group_size, err);
    if (status == KEEL_OK)
        status = read_groups(launch, out, err);
    return status;
}
