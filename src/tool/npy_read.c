/* Reads a .npy file: a Python dictionary that gives the type, shape and order, then the data. */
#include "tool/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

enum {
    MAGIC_BYTES = sizeof NPY_MAGIC - 1,
    MAX_HEADER_BYTES = 1 << 16,
    MAX_AXES = 64, /* As in NumPy. */
    MAX_DEPTH = 16,
    MAX_FIELDS = 256,
    MAX_TYPES = 2048,
};

struct npy_storage {
    char header[MAX_HEADER_BYTES + 1]; /* The names of fields lie here. */
    keel_type types[MAX_TYPES];
    keel_field fields[MAX_TYPES]; /* Each has a type of its own, so these cannot run out first. */
    uint8_t *reordered;           /* The data of a file in Fortran order. */
};

typedef struct shape {
    uint64_t sizes[MAX_AXES];
    unsigned count;
} shape;

/* The first problem stands. After it, nothing more is read, and types are harmless stand-ins. */
typedef struct parser {
    char *at;
    const char *problem;
    struct npy_storage *storage;
    size_t type_count, field_count;
    bool has_big_endian, has_little_endian;
} parser;

static const char DAMAGED[] = "its header is damaged";
static const char TOO_LARGE[] = "its header describes more data than any file holds";

static void require(parser *p, bool condition, const char *problem) {
    if (!condition && !p->problem)
        p->problem = problem;
}

/* ---- Python's literals ---- */

static bool accept(parser *p, const char *word) {
    p->at += strspn(p->at, " \t\r\n");
    if (p->problem || !starts_with(p->at, word))
        return false;
    p->at += strlen(word);
    return true;
}

static void expect(parser *p, const char *word) {
    require(p, accept(p, word), DAMAGED);
}

/* Steps to the next item between brackets. A comma may follow the last one. */
static bool more_items(parser *p, size_t items_so_far, const char *closer) {
    if (items_so_far && !accept(p, ",")) {
        expect(p, closer);
        return false;
    }
    return !accept(p, closer) && !p->problem;
}

static const char *parse_string(parser *p) {
    char *end = accept(p, "'") || accept(p, "\"") ? strchr(p->at, p->at[-1]) : NULL;
    require(p, end, DAMAGED);
    if (!end)
        return "";
    const char *start = p->at;
    *end = '\0';
    p->at = end + 1;
    return start;
}

static shape parse_shape(parser *p) {
    shape axes = {0};
    expect(p, "(");
    while (more_items(p, axes.count, ")")) {
        require(p, isdigit((unsigned char)*p->at) && axes.count < MAX_AXES, DAMAGED);
        if (!p->problem)
            axes.sizes[axes.count++] = strtoull(p->at, &p->at, 10);
        accept(p, "L"); /* From Python 2. */
    }
    return axes;
}

/* ---- Types ---- */

static const keel_type *add_type(parser *p, keel_type type) {
    static const keel_type STAND_IN = {.scalar = KEEL_U8, .size_bytes = 1};
    require(p, p->type_count < MAX_TYPES, "its records have too many fields");
    if (p->problem)
        return &STAND_IN;
    p->storage->types[p->type_count] = type;
    return &p->storage->types[p->type_count++];
}

static const keel_type *add_axes(parser *p, const keel_type *type, const shape *axes) {
    for (unsigned i = axes->count; i--;) {
        keel_type array = {.kind = KEEL_TYPE_ARRAY,
                           .count = axes->sizes[i],
                           .stride_bytes = type->size_bytes,
                           .element = type};
        require(p, array.count, "it holds no elements");
        require(p, !__builtin_mul_overflow(array.count, array.stride_bytes, &array.size_bytes),
                TOO_LARGE);
        type = add_type(p, array);
    }
    return type;
}

/* Such as '<f4': the byte order, the kind and the size. */
static const keel_type *parse_scalar(parser *p) {
    const char *code = parse_string(p);
    bool big_endian = *code == '>';
    code += strspn(code, "<>|=");
    char kind = *code;
    uint64_t size = kind ? strtoull(code + 1, NULL, 10) : 0;
    bool is_complex = kind == 'c';
    keel_scalar scalar = is_complex    ? scalar_find('f', size / 2)
                         : kind == 'b' ? scalar_find('u', size)
                                       : scalar_find(kind, size);
    require(p, scalar != KEEL_SCALAR_NONE,
            "its elements are not integers or floats of up to 64 bits; convert them with astype()");
    p->has_big_endian |= size > 1 && big_endian;
    p->has_little_endian |= size > 1 && !big_endian;

    keel_type type = {.scalar = scalar, .size_bytes = scalar_describe(scalar)->size_bytes};
    return add_axes(p, add_type(p, type), &(shape){.sizes = {2}, .count = is_complex});
}

static const keel_type *parse_type(parser *p, unsigned depth);

/* After the name: a type, and perhaps a shape. */
static const keel_type *parse_field_type(parser *p, unsigned depth) {
    const keel_type *type = parse_type(p, depth + 1);
    if (more_items(p, 2, ")")) {
        shape axes = parse_shape(p);
        type = add_axes(p, type, &axes);
        require(p, !more_items(p, 3, ")"), DAMAGED);
    }
    return type;
}

/* A field with no name and a type such as '|V4'. */
static uint64_t parse_padding(parser *p) {
    const char *code = parse_string(p);
    require(p, !strncmp(code, "|V", 2) && !more_items(p, 2, ")"), DAMAGED);
    return p->problem ? 0 : strtoull(code + 2, NULL, 10);
}

/* Such as [('position', '<f4', (3,)), ('', '|V4')], after its bracket. */
static const keel_type *parse_record(parser *p, unsigned depth) {
    keel_field fields[MAX_FIELDS];
    keel_type record = {.kind = KEEL_TYPE_STRUCT};
    for (size_t items = 0; more_items(p, items, "]"); items++) {
        expect(p, "(");
        keel_field field = {.name = parse_string(p), .offset_bytes = record.size_bytes};
        expect(p, ",");
        field.type = *field.name ? parse_field_type(p, depth) : NULL;
        uint64_t size = field.type ? field.type->size_bytes : parse_padding(p);
        require(p, !__builtin_add_overflow(record.size_bytes, size, &record.size_bytes), TOO_LARGE);
        require(p, record.count < MAX_FIELDS, "its records have too many fields");
        if (field.type && !p->problem)
            fields[record.count++] = field;
    }
    require(p, record.count, DAMAGED);
    if (!p->problem) {
        record.fields =
            memcpy(p->storage->fields + p->field_count, fields, record.count * sizeof *fields);
        p->field_count += record.count;
    }
    return add_type(p, record);
}

static const keel_type *parse_type(parser *p, unsigned depth) {
    require(p, depth < MAX_DEPTH, "its records nest too deeply");
    return accept(p, "[") ? parse_record(p, depth) : parse_scalar(p);
}

typedef struct header {
    const keel_type *element, *whole;
    shape axes;
    bool fortran_order;
} header;

static header parse_header(parser *p) {
    header h = {0};
    bool has_shape = false, has_order = false;
    expect(p, "{");
    for (size_t items = 0; more_items(p, items, "}"); items++) {
        const char *key = parse_string(p);
        expect(p, ":");
        if (!strcmp(key, "descr")) {
            h.element = parse_type(p, 0);
        } else if (!strcmp(key, "shape")) {
            h.axes = parse_shape(p);
            has_shape = true;
        } else {
            h.fortran_order = accept(p, "True");
            has_order = !strcmp(key, "fortran_order") && (h.fortran_order || accept(p, "False"));
            require(p, has_order, DAMAGED);
        }
    }
    require(p, h.element && has_shape && has_order, DAMAGED);
    require(p, !(p->has_big_endian && p->has_little_endian), "its fields differ in byte order");
    if (h.element)
        h.whole = add_axes(p, h.element, &h.axes);
    return h;
}

/* ---- Data ---- */

static void swap_run(void *context, view_run run) {
    (void)context;
    size_t size = scalar_describe(run.scalar)->size_bytes;
    for (uint8_t *at = run.bytes; at < run.bytes + run.count * size; at += size)
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            uint8_t byte = at[low];
            at[low] = at[high];
            at[high] = byte;
        }
}

/* In Fortran order it is the first axis whose elements lie side by side. */
static void reorder(view to, const keel_type *element, const uint8_t *from, uint64_t stride) {
    if (to.type == element) {
        memcpy(to.bytes, from, element->size_bytes);
        return;
    }
    for (uint64_t i = 0; i < to.type->count; i++)
        reorder(view_part(to, i), element, from + i * stride, stride * to.type->count);
}

static keel_status refuse(keel_error *err, const char *name, const char *problem) {
    return error_set(err, KEEL_BAD_INPUT, "cannot read %s: %s", name, problem);
}

static keel_status read_array(const char *name, uint8_t *data, size_t size, npy_array *out,
                              keel_error *err) {
    if (memcmp(data, NPY_MAGIC, MIN(size, MAGIC_BYTES)))
        return refuse(err, name,
                      "it is not a .npy file; save text or an .npz array with numpy.save, and end "
                      "the name of raw bytes in .bin");
    int version = size > MAGIC_BYTES ? data[MAGIC_BYTES] : 1;
    if (version < 1 || version > 3)
        return refuse(err, name, "its .npy version is not 1, 2 or 3");

    size_t length_at = MAGIC_BYTES + 2, header_at = length_at + (version == 1 ? 2 : 4);
    size_t header_bytes = 0;
    if (size >= header_at)
        memcpy(&header_bytes, data + length_at, header_at - length_at);
    if (size < header_at + header_bytes)
        return refuse(err, name, "it is truncated inside its header");
    if (header_bytes > MAX_HEADER_BYTES)
        return refuse(err, name, "its header is longer than 64 KiB");

    parser p = {.at = memcpy(out->storage->header, data + header_at, header_bytes),
                .storage = out->storage};
    header h = parse_header(&p);
    if (p.problem)
        return refuse(err, name, p.problem);
    uint64_t held = size - header_at - header_bytes, wanted = h.whole->size_bytes;
    if (held != wanted)
        return error_set(err, KEEL_BAD_INPUT,
                         "cannot read %s: it is %s: its header describes %" PRIu64
                         " bytes of data, and %" PRIu64 " follow",
                         name, held < wanted ? "truncated" : "damaged, or holds several arrays",
                         wanted, held);

    out->contents = (view){.type = h.whole, .bytes = data + size - held};
    if (h.fortran_order && h.axes.count > 1) {
        const uint8_t *from = out->contents.bytes;
        out->contents.bytes = out->storage->reordered = malloc(held);
        if (!out->contents.bytes)
            return error_set(err, KEEL_NO_MEMORY, "cannot read %s: out of memory", name);
        reorder(out->contents, h.element, from, h.element->size_bytes);
    }
    if (p.has_big_endian)
        view_each_run(out->contents, swap_run, NULL);
    return KEEL_OK;
}

keel_status npy_parse(const char *name, uint8_t *data, size_t size, npy_array *out,
                      keel_error *err) {
    *out = (npy_array){.storage = calloc(1, sizeof *out->storage)};
    if (!out->storage)
        return error_set(err, KEEL_NO_MEMORY, "cannot read %s: out of memory", name);
    keel_status status = read_array(name, data, size, out, err);
    if (status != KEEL_OK)
        npy_release(out);
    return status;
}

void npy_release(npy_array *array) {
    if (array->storage)
        free(array->storage->reordered);
    free(array->storage);
    *array = (npy_array){0};
}
