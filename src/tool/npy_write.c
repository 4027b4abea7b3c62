/* Writes a .npy file, in the oldest version that holds its header. */
#include "tool/npy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

enum { DATA_ALIGNMENT = 64 };

typedef struct npy_file {
    char *header;
    size_t header_bytes;
    view contents;
} npy_file;

static void write_shape(FILE *file, view axes) {
    fputc('(', file);
    for (; axes.type != type_leaf(axes.type); axes.type = axes.type->element)
        fprintf(file, "%" PRIu64 ",", view_part_count(axes));
    fputc(')', file);
}

static void write_type(FILE *file, view whole) {
    const keel_type *leaf = type_leaf(whole.type);
    if (leaf->kind == KEEL_TYPE_SCALAR) {
        const scalar_info *info = scalar_describe(leaf->scalar);
        fprintf(file, "'<%c%d'", info->kind, info->size_bytes);
        return;
    }
    fputc('[', file);
    for (uint64_t i = 0; i < leaf->count; i++) {
        view field = {.type = leaf->fields[i].type, .length = whole.length};
        fprintf(file, "%s('%s', ", i ? ", " : "", leaf->fields[i].name);
        write_type(file, field);
        fputs(", ", file);
        write_shape(file, field);
        fputc(')', file);
    }
    fputc(']', file);
}

static void write_run(void *file, view_run run) {
    fwrite_unlocked(run.bytes, scalar_describe(run.scalar)->size_bytes, run.count, file);
}

/* Version 3 has a longer length field, and its names are UTF-8. */
static bool needs_version_3(const npy_file *npy) {
    for (size_t i = 0; i < npy->header_bytes; i++)
        if ((unsigned char)npy->header[i] > INT8_MAX)
            return true;
    return npy->header_bytes > UINT16_MAX - DATA_ALIGNMENT;
}

static void write_file(FILE *file, const void *context) {
    const npy_file *npy = context;
    int version = needs_version_3(npy) ? 3 : 1;
    size_t length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    size_t header_at = strlen(NPY_MAGIC) + 2 + length_bytes;
    size_t length = align_up(header_at + npy->header_bytes + 1, DATA_ALIGNMENT) - header_at;
    fprintf(file, "%s%c%c", NPY_MAGIC, version, 0);
    fwrite(&length, length_bytes, 1, file);
    fprintf(file, "%-*s\n", (int)length - 1, npy->header);
    view_each_run(npy->contents, write_run, file);
}

keel_status npy_save(const char *path, view contents, keel_error *err) {
    npy_file npy = {.contents = contents};
    FILE *header = open_memstream(&npy.header, &npy.header_bytes);
    if (header) {
        fputs("{'descr': ", header);
        write_type(header, contents);
        fputs(", 'fortran_order': False, 'shape': ", header);
        write_shape(header, contents);
        fputc('}', header);
    }
    keel_status status = header && !fclose(header)
                             ? file_write(path, write_file, &npy, err)
                             : error_set(err, KEEL_NO_MEMORY, "cannot write %s: no memory", path);
    free(npy.header);
    return status;
}
