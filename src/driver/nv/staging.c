/* Copies between video memory and the caller's own, through a small ring of pinned slots. The host
 * fills or empties one slot while the copy engine works on the others. */
#include "driver/nv/device.h"

enum { SLOT_BYTES = 128 * 1024 };

/* A channel takes milliseconds to make, so a copy up to this size borrows an idle queue's. */
enum { MAX_BORROWING_BYTES = 16 << 20 };

static keel_status send_piece(nv_device *device, nv_channel *channel,
                              const driver_transfer *transfer, uint64_t piece, uint64_t deadline_ns,
                              keel_error *err) {
    nv_staging *staging = &device->staging;
    uint64_t offset = piece * SLOT_BYTES, size = MIN(transfer->size_bytes - offset, SLOT_BYTES);
    driver_memory slot = nv_memory_at(staging->memory.base, piece % NV_STAGING_SLOTS * SLOT_BYTES);
    driver_command command = {
        .kind = DRIVER_COPY,
        .copy = {.to = slot.address, .from = transfer->address + offset, .size_bytes = size}};
    if (transfer->from_host) {
        memcpy(slot.mapping, (const char *)transfer->from_host + offset, size);
        command.copy.to = command.copy.from;
        command.copy.from = slot.address;
    }
    /* A list this small goes into the channel's ring, so it need not outlive the call. */
    driver_list *list = &(driver_list){.commands = &command, .count = 1};
    return nv_submit(device, channel, &(driver_submit){.lists = &list, .list_count = 1},
                     deadline_ns, &staging->last_use[piece % NV_STAGING_SLOTS], err);
}

static void receive_piece(const nv_staging *staging, const driver_transfer *transfer,
                          uint64_t piece) {
    uint64_t offset = piece * SLOT_BYTES, size = MIN(transfer->size_bytes - offset, SLOT_BYTES);
    driver_memory slot = nv_memory_at(staging->memory.base, piece % NV_STAGING_SLOTS * SLOT_BYTES);
    memcpy((char *)transfer->to_host + offset, slot.mapping, size);
}

static keel_status pump(nv_device *device, nv_channel *channel, const driver_transfer *transfer,
                        uint64_t deadline_ns, keel_error *err) {
    uint64_t pieces = div_up(transfer->size_bytes, SLOT_BYTES);
    keel_status status = KEEL_OK;
    for (uint64_t piece = 0; piece < pieces + NV_STAGING_SLOTS && status == KEEL_OK; piece++) {
        const driver_point *last_use = &device->staging.last_use[piece % NV_STAGING_SLOTS];
        if (last_use->fence)
            status = nv_wait(&device->base, last_use, 1, KEEL_WAIT_ALL, deadline_ns, err);
        if (status == KEEL_OK && transfer->to_host && piece >= NV_STAGING_SLOTS)
            receive_piece(&device->staging, transfer, piece - NV_STAGING_SLOTS);
        if (status == KEEL_OK && piece < pieces)
            status = send_piece(device, channel, transfer, piece, deadline_ns, err);
    }
    return status;
}

static keel_status transfer_locked(nv_device *device, const driver_transfer *transfer,
                                   uint64_t deadline_ns, keel_error *err) {
    nv_memory *memory = &device->staging.memory;
    keel_status status = KEEL_OK;
    if (!memory->block)
        status = nv_memory_alloc(device, NV_POOL_HOST, NV_STAGING_SLOTS * SLOT_BYTES, NV_PAGE_BYTES,
                                 memory, err);
    bool borrowed = transfer->size_bytes <= MAX_BORROWING_BYTES;
    nv_channel *channel;
    if (status == KEEL_OK)
        status = nv_channel_take(device, &borrowed, &channel, err);
    if (status != KEEL_OK)
        return status;

    if (!borrowed)
        pthread_mutex_lock(&channel->lock);
    status = pump(device, channel, transfer, deadline_ns, err);
    pthread_mutex_unlock(&channel->lock);
    if (!borrowed)
        nv_channel_give(device, channel);
    return status;
}

keel_status nv_transfer(driver_device *base, const driver_transfer *transfer, uint64_t deadline_ns,
                        keel_error *err) {
    nv_device *device = (nv_device *)base;
    pthread_mutex_lock(&device->staging.lock);
    keel_status status = transfer_locked(device, transfer, deadline_ns, err);
    pthread_mutex_unlock(&device->staging.lock);
    return status;
}
