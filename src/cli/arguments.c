#include "cli/arguments.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/random.h"
#include "cli/retype.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

view place_view(place at) {
    view whole = at.owner->contents;
    return (view){at.type, whole.bytes + at.offset_bytes, whole.length};
}

bool place_is_whole(place at) {
    return at.type == at.owner->parameter->type;
}

static place whole_place(argument *arg) {
    return (place){.owner = arg, .type = arg->parameter->type};
}

static place field_place(place whole, const keel_field *field) {
    return (place){whole.owner, field->type, whole.offset_bytes + field->offset_bytes};
}

static bool same_place(place a, place b) {
    return a.owner == b.owner && a.type == b.type && a.offset_bytes == b.offset_bytes;
}

/* ---- Names ---- */

/* What follows `word` in a name that starts with it: nothing, or a dot and fields. Else NULL. */
static const char *after_word(const char *name, const char *word) {
    size_t length = strlen(word);
    if (strncmp(name, word, length))
        return NULL;
    return !name[length] || name[length] == '.' ? name + length : NULL;
}

static const char *after_parameter(const char *name, const keel_parameter *parameter) {
    char numbers[32];
    snprintf(numbers, sizeof numbers, "%u.%u", parameter->group, parameter->binding);
    const char *rest = after_word(name, parameter->name);
    return rest || parameter->kind > KEEL_PARAMETER_UNIFORM ? rest : after_word(name, numbers);
}

static bool is_position(const char *name) {
    return name[0] && !name[strspn(name, "0123456789")];
}

static const keel_parameter *at_position(const keel_entry *entry, size_t position) {
    for (size_t i = 0; i < entry->parameter_count; i++)
        if (entry->parameters[i]->kind == KEEL_PARAMETER_BYTES && !position--)
            return entry->parameters[i];
    return NULL;
}

static argument *argument_of(const arguments *args, const keel_parameter *declared) {
    for (argument *arg = args->items; arg < args->items + args->count; arg++)
        if (arg->declared == declared)
            return arg;
    return NULL;
}

static place follow_fields(place at, const char *name, const char *rest) {
    while (*rest++ == '.') {
        size_t length = strcspn(rest, ".");
        const keel_field *field = type_field(at.type, rest, length);
        if (!field) {
            fail_start("%s: %s has no field '%.*s'", name, at.type->name, (int)length, rest);
            for (uint64_t i = 0; at.type->kind == KEEL_TYPE_STRUCT && i < at.type->count; i++)
                fprintf(stderr, "%s%s", i ? ", " : "; it has ", at.type->fields[i].name);
            fail_end(EXIT_BAD_INPUT);
        }
        at = field_place(at, field);
        rest += length;
    }
    return at;
}

/* GLSL's source names the members of a block that has no instance name, and not the block. So a
 * parameter that is named after its type stands for its members too. */
static place find_member(const arguments *args, const char *name) {
    size_t length = strcspn(name, ".");
    for (argument *arg = args->items; arg < args->items + args->count; arg++) {
        const keel_type *block = arg->parameter->type;
        const keel_field *field = type_field(block, name, length);
        if (field && !strcmp(arg->parameter->name, block->name))
            return follow_fields(field_place(whole_place(arg), field), name, name + length);
    }
    return (place){0};
}

static place find_place(const arguments *args, const char *name) {
    if (is_position(name)) {
        argument *arg = argument_of(args, at_position(args->first_entry, strtoul(name, NULL, 10)));
        if (!arg)
            fail(EXIT_BAD_INPUT, "'%s' has no parameter at position %s; positions count from 0",
                 args->first_entry->name, name);
        return whole_place(arg);
    }

    /* Variables of different entry points may share a group and a binding. */
    place found = {0};
    for (argument *arg = args->items; arg < args->items + args->count; arg++) {
        const char *rest = after_parameter(name, arg->declared);
        if (rest && found.owner)
            fail(EXIT_BAD_INPUT, "%s is both '%s' and '%s'; use one of those names", name,
                 found.owner->parameter->name, arg->parameter->name);
        if (rest)
            found = follow_fields(whole_place(arg), name, rest);
    }
    found = found.owner ? found : find_member(args, name);
    if (found.owner)
        return found;

    fail_start("%s has no binding '%s'; it has%s", args->file, name, args->count ? "" : " none");
    for (size_t i = 0; i < args->count; i++) {
        const keel_parameter *parameter = args->items[i].parameter;
        fprintf(stderr, "\n  %s: %s", parameter->name, parameter->type->name);
    }
    fail_end(EXIT_BAD_INPUT);
}

place arguments_find(const arguments *args, const char *name) {
    place at = find_place(args, name);
    if (!at.owner->contents.bytes && at.owner->declared->kind == KEEL_PARAMETER_GLOBAL) {
        at.owner->size_bytes = at.owner->declared->min_bytes;
        at.owner->allocation = must_allocate(at.owner->size_bytes + 1, 1);
        at.owner->contents = (view){.type = at.type, .bytes = at.owner->allocation};
    }
    if (!at.owner->contents.bytes)
        fail(EXIT_BAD_INPUT, "'%s' has no value; give it one, such as %s=zeros:N", name,
             at.owner->parameter->name);
    return at;
}

argument *arguments_for(const arguments *args, const keel_entry *entry,
                        const keel_parameter *parameter) {
    argument *arg = argument_of(args, parameter);
    for (size_t position = 0; !arg->is_given && at_position(entry, position); position++) {
        argument *first = argument_of(args, at_position(args->first_entry, position));
        if (at_position(entry, position) == parameter && first && first->is_given &&
            !strcmp(first->declared->type->name, parameter->type->name))
            return first;
    }
    return arg->is_given ? arg : NULL;
}

void arguments_require(const arguments *args, const keel_entry *entry) {
    bool missing = false;
    for (size_t i = 0; i < entry->parameter_count; i++) {
        const keel_parameter *parameter = entry->parameters[i];
        if (parameter->kind == KEEL_PARAMETER_GLOBAL || arguments_for(args, entry, parameter))
            continue;
        if (!missing)
            fail_start("entry point '%s' needs a value, as NAME=VALUE, for", entry->name);
        fprintf(stderr, "\n  %s: %s", parameter->name, parameter->type->name);
        missing = true;
    }
    if (missing)
        fail_end(EXIT_BAD_INPUT);
}

/* ---- Putting values together ---- */

static const assignment *find_assignment(const arguments *args, place at) {
    for (size_t i = 0; i < args->assignment_count; i++)
        if (same_place(args->assignments[i].to, at))
            return &args->assignments[i];
    return NULL;
}

/* The first field within `at` that nothing sets, or NULL. A forgotten field must not pass as 0. */
static const keel_field *find_unset_field(const arguments *args, place at) {
    for (uint64_t i = 0; i < at.type->count && !find_assignment(args, at); i++) {
        const keel_field *field = &at.type->fields[i];
        place inner = field_place(at, field);
        const keel_field *unset = field->type->kind == KEEL_TYPE_STRUCT
                                      ? find_unset_field(args, inner)
                                  : find_assignment(args, inner) ? NULL
                                                                 : field;
        if (unset)
            return unset;
    }
    return NULL;
}

/* The whole value sets the size, if there is one; else the field that is a runtime-sized array. */
static void find_size(const arguments *args, argument *arg) {
    const assignment *whole = find_assignment(args, whole_place(arg));
    const keel_parameter *parameter = arg->parameter;
    arg->contents.type = parameter->type;
    for (size_t i = 0; i < args->assignment_count; i++) {
        const assignment *a = &args->assignments[i];
        if (a->to.owner == arg && type_tail(a->to.type) && (!whole || a == whole))
            arg->contents.length = a->from.length;
    }
    arg->size_bytes = whole ? whole->from.size_bytes : view_size(arg->contents);

    const keel_field *unset = whole ? NULL : find_unset_field(args, whole_place(arg));
    if (unset)
        fail(EXIT_BAD_INPUT,
             "the field '%s' of %s has no value; give it one, or start from zeros with %s=zeros:1",
             unset->name, parameter->name, parameter->name);
    uint64_t needed = MAX(parameter->min_bytes, view_size(arg->contents));
    if (arg->size_bytes < needed)
        fail(EXIT_BAD_INPUT, "%s is too small: it has %" PRIu64 " bytes, and %s needs %" PRIu64,
             parameter->name, arg->size_bytes, parameter->type->name, needed);
}

/* Each place has its own random numbers, whatever else is on the command line. */
static uint64_t seed_of(place at) {
    uint64_t state = at.offset_bytes;
    for (const char *letter = at.owner->parameter->name; *letter; letter++)
        state = random_next(&state) + (unsigned char)*letter;
    return random_next(&state);
}

static void store_field(const assignment *a) {
    view field = place_view(a->to);
    if (a->from.size_bytes != view_size(field))
        fail(EXIT_BAD_INPUT, "%s=%s has %" PRIu64 " bytes, but the field has %" PRIu64,
             a->from.name, a->from.text, a->from.size_bytes, view_size(field));
    value_store(&a->from, field.bytes, seed_of(a->to));
}

/* Faults on small pages would take longer than all else in a short run, so ask for large ones. */
static void allocate_contents(argument *arg) {
    size_t alignment = arg->size_bytes >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : 1;
    size_t size = align_up(arg->size_bytes, alignment);
    uint8_t *start = arg->allocation = must_allocate(size + alignment - 1, 1);
    arg->contents.bytes = start + -(uintptr_t)start % alignment;
    if (alignment == HUGE_PAGE_BYTES)
        madvise(arg->contents.bytes, size, MADV_HUGEPAGE);
}

/* The whole value goes first, and fields go over it. */
static void assemble(const arguments *args, argument *arg) {
    size_t given = 0;
    for (size_t i = 0; i < args->assignment_count; i++)
        given += args->assignments[i].to.owner == arg;
    if (!given)
        return;

    arg->is_given = true;
    find_size(args, arg);
    const assignment *whole = find_assignment(args, whole_place(arg));
    if (whole && given == 1 && (arg->contents.bytes = value_in_place(&whole->from)))
        return;
    allocate_contents(arg);
    if (whole && whole->from.form != VALUE_ZEROS)
        value_store(&whole->from, arg->contents.bytes, seed_of(whole->to));
    for (size_t i = 0; i < args->assignment_count; i++)
        if (args->assignments[i].to.owner == arg && &args->assignments[i] != whole)
            store_field(&args->assignments[i]);
}

arguments arguments_parse(const keel_module *module, const keel_entry *first_entry,
                          const options *opts) {
    arguments args = {.file = opts->file, .first_entry = first_entry};
    while (keel_module_parameter(module, args.count))
        args.count++;
    args.items = must_allocate(args.count, sizeof *args.items);
    for (size_t i = 0; i < args.count; i++)
        args.items[i].parameter = args.items[i].declared = keel_module_parameter(module, i);

    args.assignments = must_allocate(opts->values.count, sizeof *args.assignments);
    for (size_t i = 0; i < opts->values.count; i++) {
        const char *name = opts->values.names[i];
        place to = find_place(&args, name);
        if (find_assignment(&args, to))
            fail(EXIT_BAD_USAGE, "'%s' is given two values; all passes share one", name);
        const char *text = opts->values.values[i];
        if (place_is_whole(to) &&
            (to.owner->retyping = retype(to.owner->declared, name, &text, is_position(name)))) {
            to.owner->parameter = &to.owner->retyping->parameter;
            to = whole_place(to.owner);
        }
        if (!to.owner->retyping && retype_may_point(to.owner->declared))
            fail_remedy =
                "for a pointer, start the value with a type, as in f32:iota:1024 or f32:in.npy";
        value from = value_parse(name, text, to.type);
        fail_remedy = NULL;
        args.assignments[args.assignment_count++] = (assignment){to, from};
    }
    for (size_t i = 0; i < args.count; i++)
        assemble(&args, &args.items[i]);
    return args;
}

void arguments_release(arguments *args) {
    for (size_t i = 0; i < args->count; i++) {
        free(args->items[i].allocation);
        free(args->items[i].retyping);
    }
    for (size_t i = 0; i < args->assignment_count; i++)
        value_release(&args->assignments[i].from);
    free(args->items);
    free(args->assignments);
}
