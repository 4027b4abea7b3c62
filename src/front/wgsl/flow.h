/* The dependence graph of the uniformity analysis, and the values of variables along the paths of
 * structured code. A log of changes lets a join look only at the variables that were assigned. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

typedef struct flow_node flow_node;

typedef struct flow_variable {
    flow_node *node; /* Its value here. */
    bool out_of_scope;
    uint32_t visit;
} flow_variable;

typedef struct flow_change {
    flow_variable *variable;
    flow_node *old;
} flow_change;

typedef struct flow_graph {
    arena *mem;
    VEC(flow_change) log;
    VEC(flow_node *) stack;
    uint32_t visit; /* Raised to start a search; marks what that has seen. */
} flow_graph;

/* ---- Nodes. NULL is a node that depends on nothing. ---- */

flow_node *flow_input(flow_graph *graph, uint32_t number);
/* It differs between threads; the name is for the message. */
flow_node *flow_varying(flow_graph *graph, const char *name);
flow_node *flow_both(flow_graph *graph, flow_node *a, flow_node *b);
/* Always a new node, so it can be given more edges. */
flow_node *flow_after(flow_graph *graph, flow_node *first);
void flow_depend(flow_graph *graph, flow_node *node, flow_node *on);

/* The leaves that a node reaches. */
typedef struct flow_sources {
    const char *varying;
    VEC(uint32_t) inputs;
} flow_sources;

/* Adds those that the current visit has not seen. */
void flow_search(flow_graph *graph, flow_node *from, flow_sources *sources);
/* A node with those sources, where `inputs` stand for the inputs. */
flow_node *flow_apply(flow_graph *graph, const flow_sources *sources, flow_node *const *inputs);

/* ---- Variables ---- */

void flow_set(flow_graph *graph, flow_variable *variable, flow_node *node);
uint32_t flow_mark(const flow_graph *graph);
/* Gives variables the values that they had at the mark. */
void flow_undo(flow_graph *graph, uint32_t mark);

/* A point where paths meet. */
typedef struct flow_join {
    uint32_t opened, seen; /* Marks. */
    bool reached;
    map nodes; /* By variable. */
    VEC(flow_variable *) variables;
} flow_join;

flow_join flow_open(const flow_graph *graph);
void flow_arrive(flow_graph *graph, flow_join *join);
/* Gives variables the values that they have at the join. */
void flow_close(flow_graph *graph, flow_join *join);
