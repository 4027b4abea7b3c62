/* The tree of choices behind a random program. A generator first grows it from a seed, and can then
 * replay any edit of it: a missing choice reads as 0, which is always the simplest. So every tree
 * gives a valid program, and the shrinker needs to know no language. */
#pragma once

#include "base/vec.h"

typedef struct choice_node {
    struct choice_node *parent; /* This and the two counts are the generator's place. */
    uint32_t values_read, children_read;
    char kind; /* A node may stand in for another of its kind. */
    VEC(uint32_t) values;
    VEC(struct choice_node *) children;
} choice_node;

typedef struct chooser {
    arena *mem;
    choice_node *at;
    bool is_replay;
    uint64_t random;
} chooser;

chooser choices_from_seed(arena *mem, uint64_t seed);
chooser choices_from_tree(arena *mem, choice_node *root);

/* Below `count`. */
uint32_t choose(chooser *c, uint32_t count);
bool choose_chance(chooser *c, uint32_t percent);
#define CHOOSE_FROM(c, array) ((array)[choose(c, COUNT_OF(array))])

/* Whether a list gets one more child. */
bool choose_more(chooser *c, uint32_t percent);
void choices_enter(chooser *c, char kind);
void choices_leave(chooser *c);

/* Makes each edit of the tree after which `still_fails` holds, until there is none. */
void choices_shrink(choice_node *root, bool (*still_fails)(void *context), void *context);
