/* Builds and searches the dependence graph; flow.h has the contract. */
#include "front/wgsl/flow.h"

typedef struct flow_edge {
    flow_node *to;
    struct flow_edge *next;
} flow_edge;

struct flow_node {
    flow_edge *edges;
    const char *varying;
    bool is_input;
    uint32_t input, visit;
};

/* ---- Nodes ---- */

flow_node *flow_input(flow_graph *graph, uint32_t number) {
    flow_node *node = flow_after(graph, NULL);
    node->is_input = true;
    node->input = number;
    return node;
}

flow_node *flow_varying(flow_graph *graph, const char *name) {
    flow_node *node = flow_after(graph, NULL);
    node->varying = name;
    return node;
}

flow_node *flow_both(flow_graph *graph, flow_node *a, flow_node *b) {
    if (!a || !b || a == b)
        return a ? a : b;
    flow_node *node = flow_after(graph, a);
    flow_depend(graph, node, b);
    return node;
}

flow_node *flow_after(flow_graph *graph, flow_node *first) {
    flow_node *node = NEW(graph->mem, flow_node);
    flow_depend(graph, node, first);
    return node;
}

void flow_depend(flow_graph *graph, flow_node *node, flow_node *on) {
    if (!on)
        return;
    flow_edge *edge = NEW(graph->mem, flow_edge);
    *edge = (flow_edge){on, node->edges};
    node->edges = edge;
}

void flow_search(flow_graph *graph, flow_node *from, flow_sources *sources) {
    vec_push(graph->mem, &graph->stack, from);
    while (graph->stack.count) {
        flow_node *node = vec_pop(&graph->stack);
        if (!node || node->visit == graph->visit)
            continue;
        node->visit = graph->visit;
        if (!sources->varying)
            sources->varying = node->varying;
        if (node->is_input)
            vec_push(graph->mem, &sources->inputs, node->input);
        for (const flow_edge *edge = node->edges; edge; edge = edge->next)
            vec_push(graph->mem, &graph->stack, edge->to);
    }
}

flow_node *flow_apply(flow_graph *graph, const flow_sources *sources, flow_node *const *inputs) {
    flow_node *node = flow_varying(graph, sources->varying);
    vec_each (input, &sources->inputs)
        flow_depend(graph, node, inputs[*input]);
    return node;
}

/* ---- Variables ---- */

void flow_set(flow_graph *graph, flow_variable *variable, flow_node *node) {
    if (variable->node != node)
        vec_push(graph->mem, &graph->log, (flow_change){variable, variable->node});
    variable->node = node;
}

uint32_t flow_mark(const flow_graph *graph) {
    return graph->log.count;
}

/* Whether this is the current visit's first change of a variable in scope. */
static bool is_first(flow_graph *graph, flow_change change) {
    bool first = change.variable->visit != graph->visit && !change.variable->out_of_scope;
    change.variable->visit = graph->visit;
    return first;
}

void flow_undo(flow_graph *graph, uint32_t mark) {
    graph->visit++;
    for (uint32_t end = flow_mark(graph); mark < end; mark++) {
        flow_change change = graph->log.items[mark];
        if (is_first(graph, change))
            flow_set(graph, change.variable, change.old);
    }
}

flow_join flow_open(const flow_graph *graph) {
    return (flow_join){.opened = flow_mark(graph), .seen = flow_mark(graph)};
}

/* A variable that has not changed since the last arrival has nothing to add. */
void flow_arrive(flow_graph *graph, flow_join *join) {
    graph->visit++;
    for (; join->seen < flow_mark(graph); join->seen++) {
        flow_change change = graph->log.items[join->seen];
        if (!is_first(graph, change))
            continue;
        void **slot = map_slot(graph->mem, &join->nodes, &change.variable, sizeof change.variable);
        if (!*slot) {
            *slot = flow_after(graph, join->reached ? change.old : NULL);
            vec_push(graph->mem, &join->variables, change.variable);
        }
        flow_depend(graph, *slot, change.variable->node);
    }
    join->reached = true;
}

void flow_close(flow_graph *graph, flow_join *join) {
    flow_undo(graph, join->opened);
    vec_each (variable, &join->variables)
        flow_set(graph, *variable, map_get(&join->nodes, variable, sizeof *variable));
}
