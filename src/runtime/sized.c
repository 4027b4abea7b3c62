/* Copies size-tagged structs to and from the caller's. */
#include "runtime/sized.h"

/* Far above any struct's size, so that a field that was never set is not believed. */
enum { MAX_STRUCT_BYTES = 4096 };

static keel_status read_size(const void *theirs, size_t *size_bytes, keel_error *err) {
    memcpy(size_bytes, theirs, sizeof *size_bytes);
    if (*size_bytes >= sizeof *size_bytes && *size_bytes <= MAX_STRUCT_BYTES)
        return KEEL_OK;
    return error_set(err, KEEL_BAD_CALL,
                     "a struct_size is %zu; set it to the struct's sizeof, as KEEL_INIT does",
                     *size_bytes);
}

keel_status sized_read(void *ours, size_t our_bytes, const void *theirs, keel_error *err) {
    memset(ours, 0, our_bytes);
    size_t their_bytes = 0;
    if (theirs && read_size(theirs, &their_bytes, err) != KEEL_OK)
        return KEEL_BAD_CALL;
    for (size_t at = our_bytes; at < their_bytes; at++)
        if (((const char *)theirs)[at])
            return error_set(err, KEEL_UNSUPPORTED,
                             "a struct sets a field at byte %zu, which keel " KEEL_VERSION
                             " does not know; use a newer keel",
                             at);
    if (theirs)
        memcpy(ours, theirs, MIN(our_bytes, their_bytes));
    memcpy(ours, &our_bytes, sizeof our_bytes);
    return KEEL_OK;
}

keel_status sized_write(void *theirs, const void *ours, size_t our_bytes, keel_error *err) {
    size_t their_bytes;
    if (read_size(theirs, &their_bytes, err) != KEEL_OK)
        return KEEL_BAD_CALL;
    memset(theirs, 0, their_bytes);
    memcpy(theirs, ours, MIN(our_bytes, their_bytes));
    memcpy(theirs, &their_bytes, sizeof their_bytes);
    return KEEL_OK;
}
