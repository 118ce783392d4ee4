/* The table of graph node types. It holds everything that differs between types: how a node is
 * read, changed, traced and run. The other files of this folder walk graphs and call these members,
 * any of which may be NULL. */
#ifndef KT_NODE_TYPES_H
#define KT_NODE_TYPES_H

#include "tracer/core/hooks.h"
#include "tracer/graphs/node.h"
#include "tracer/graphs/relay.h"
#include "tracer/registry/contexts.h"

/* One launch of a graph, while its rows are being made. */
struct kt_graph_trace {
    struct kt_api_call *call;
    struct kt_launch caller; /* has the origin of nodes that were not recorded from a stream */
    struct kt_selected_nodes selected;
};

struct kt_node_type {
    CUgraphNodeType type;
    /* The node's work is a child graph. The walks descend into that themselves. */
    bool has_child;
    /* What becomes of the node when the driver launches a graph of which ktrace runs a part. */
    enum { KT_NODE_RUNS, KT_NODE_CAN_BE_DISABLED, KT_NODE_DOES_NO_WORK } in_driver;
    /* Copies the node's parameters from node->origin. `context` is the caller's current one. */
    int (*read)(struct kt_node *node, CUcontext context, struct kt_error *err);
    /* Replaces the node's parameters, as cuGraphExecNodeSetParams() does. */
    int (*set)(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
               struct kt_error *err);
    /* Sends the node's row. The caller holds the link's lock. */
    void (*trace)(struct kt_node *node, struct kt_graph_trace *trace);
    /* Says why no node of this type can be run by itself. */
    const char *obstacle;
    /* Returns why this particular node cannot be run by itself in `context`, or NULL if it can. */
    const char *(*find_obstacle)(struct kt_node *node, CUcontext context);
    /* Queues the node's work on a stream. */
    int (*run)(const struct kt_node_step *step, struct kt_error *err);
};

/* Returns the row of a node's type. A type that has no row gets one that only has an obstacle. */
const struct kt_node_type *kt_node_type_of(const struct kt_node *node);
/* Adds the memory of an allocation node or a free node to the live allocations, or removes it. */
void kt_node_list_memory(const struct kt_node *node, bool is_live);

#endif
