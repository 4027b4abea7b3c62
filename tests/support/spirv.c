#include "support/spirv.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/vendor.h"

keel_source spirv_build(const char *command, const char *text) {
    vendor_require("glslangValidator");
    vendor_require("spirv-as");
    char folder[] = BUILD_DIR "/tests/spirv-XXXXXX", path[sizeof folder + sizeof "/out"];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/in", folder);
    vendor_write_file(path, text, strlen(text));
    free(vendor_run("cd '%s' && %s", folder, command));
    assert_int_equal(remove(path), 0);

    keel_source source = {.name = "test.spv"};
    snprintf(path, sizeof path, "%s/out", folder);
    source.data = test_read_file(path, &source.size);
    assert_int_equal(remove(path), 0);
    assert_int_equal(remove(folder), 0);
    return source;
}
