/* The Itanium C++ ABI: _Z, then a name, or N and the names of the scopes and the function. Each
 * name is its length and its letters; an L before one marks it static. */
#include "runtime/mangling.h"

#include <stdlib.h>
#include <string.h>

/* The letters of the name at `*at`, which moves past it. NULL if there is none. */
static const char *next_name(const char **at, size_t *length) {
    const char *digits = *at + (**at == 'L');
    char *letters;
    *length = strtoul(digits, &letters, 10);
    if (*digits < '1' || *digits > '9' || strnlen(letters, *length) < *length)
        return NULL;
    *at = letters + *length;
    return letters;
}

static bool rest_is(const char *at, const char *plain, bool is_nested) {
    size_t length;
    for (const char *name; (name = next_name(&at, &length)) && !strncmp(name, plain, length);
         plain += length + 2) {
        if (!plain[length])
            return !is_nested || !next_name(&at, &length);
        if (!is_nested || strncmp(plain + length, "::", 2) != 0)
            break;
    }
    return false;
}

bool mangled_name_is(const char *mangled, const char *plain) {
    if (strncmp(mangled, "_Z", 2) != 0)
        return false;
    bool is_nested = mangled[2] == 'N';
    const char *at = mangled + 2 + is_nested;
    for (size_t length; !rest_is(at, plain, is_nested);)
        if (!is_nested || !next_name(&at, &length))
            return false;
    return true;
}
