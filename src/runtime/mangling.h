/* C++ kernels go by mangled names. This reads just enough of one to find it by its plain name. */
#pragma once

#include <stdbool.h>

/* Whether `plain` is the function's name, with all, some or none of its namespaces. Template
 * arguments and parameters play no part. */
bool mangled_name_is(const char *mangled, const char *plain);
