#include "base/debug.h"

#include <stdlib.h>

/* In the order of the flags' bits. */
static const char *const WORDS[] = {"print",  "validate", "roundtrip", "spill",
                                    "serial", "push",     "noopt"};

static debug_flags find_flag(const char *word, size_t length) {
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (strlen(WORDS[i]) == length && !memcmp(WORDS[i], word, length))
            return 1U << i;
    return 0;
}

keel_status debug_flags_read(debug_flags *flags, keel_error *err) {
    *flags = 0;
    const char *list = getenv("KEEL_DEBUG");
    for (size_t length; list && *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        debug_flags flag = find_flag(list, length);
        if (!flag)
            return error_set(err, KEEL_BAD_CALL,
                             "KEEL_DEBUG: unknown word '%.*s'; it takes print, validate, "
                             "roundtrip, spill, serial, push and noopt",
                             (int)length, list);
        *flags |= flag;
    }
    return KEEL_OK;
}
