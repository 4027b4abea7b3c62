#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

uint64_t test_random(uint64_t *seed) {
    uint64_t x = *seed += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

char *test_read_file(const char *path, size_t *size_bytes) {
    struct stat status = {0};
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status))
        fail_msg("cannot read %s", path);

    char *data = calloc((size_t)status.st_size + 1, 1);
    assert_int_equal(fread(data, 1, (size_t)status.st_size, file), status.st_size);
    fclose(file);
    if (size_bytes)
        *size_bytes = (size_t)status.st_size;
    return data;
}
