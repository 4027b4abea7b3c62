/* The host's copy of each parameter of a module, put together from NAME=VALUE words. */
#pragma once

#include "cli/options.h"
#include "cli/value.h"

typedef struct argument {
    const keel_parameter *declared;
    const keel_parameter *parameter; /* The same, unless its value brought a type of its own. */
    struct retyping *retyping;
    bool is_given;
    view contents; /* Its bytes are NULL if the command line gave no value. */
    uint64_t size_bytes;
    void *allocation;    /* NULL if the bytes are those of a file. */
    keel_buffer *buffer; /* The device's copy, once there is one. */
    bool is_result;      /* --print or --save names it. */
} argument;

/* What a NAME stands for: an argument, or a field of one. */
typedef struct place {
    argument *owner;
    const keel_type *type;
    uint64_t offset_bytes;
} place;

typedef struct assignment {
    place to;
    value from;
} assignment;

typedef struct arguments {
    const char *file;
    const keel_entry *first_entry; /* Positions count its parameters. */
    argument *items;               /* One for each parameter of the module. */
    size_t count;
    assignment *assignments;
    size_t assignment_count;
} arguments;

/* Fails unless every name is known and every value fits. */
arguments arguments_parse(const keel_module *module, const keel_entry *first_entry,
                          const options *opts);
void arguments_release(arguments *args);

/* Fails unless the name is known and has been given a value. */
place arguments_find(const arguments *args, const char *name);

/* What a parameter of this entry point gets: its own value, or else that of the parameter at the
 * same position in the first entry point. NULL if there is neither. */
argument *arguments_for(const arguments *args, const keel_entry *entry,
                        const keel_parameter *parameter);

/* Fails unless all that the entry point uses has been given a value. */
void arguments_require(const arguments *args, const keel_entry *entry);

view place_view(place at);
bool place_is_whole(place at);
