/* The data of a graph's copy: its nodes, their edges and what each node does. graphs/graph_copy.c
 * makes and updates it. */
#ifndef KT_NODE_H
#define KT_NODE_H

#include "tracer/trace/recorded_launches.h"

struct kt_context;
struct kt_graph;
struct kt_relay;

/* What a node does. An update of the executable graph replaces this, and keeps the node. */
struct kt_node_work {
    CUgraphNodeType type;
    void *storage; /* owned; holds a kernel's arguments or a batch's operations */
    struct kt_recorded_launch recorded; /* of a kernel; it owns its reference */
    union {
        struct {
            /* Its pointer to the attributes is not kept, because an update moves this struct. */
            struct kt_launch launch;
            CUcontext context;
            uint64_t since; /* when it got its arguments */
            CUlaunchAttribute attributes[6];
        } kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS set;
        CUDA_HOST_NODE_PARAMS host;
        CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
        CUevent event;
        struct {
            uint64_t address, size; /* a free has a size only once a launch has been traced */
            bool is_foreign;        /* it is allocated on another device */
        } memory;
    };
};

/* When a node runs in a launch that is made node by node. graphs/driver_turn.h explains these. */
enum kt_turn { KT_TURN_BEFORE, KT_TURN_HEAD, KT_TURN_DRIVER, KT_TURN_AFTER };

struct kt_node {
    /* The node of the source graph. Updates name a node by this handle, even after the source is
     * destroyed. */
    CUgraphNode origin;
    struct kt_node_work work;
    struct kt_graph *child;
    enum kt_turn turn;
    bool disabled;
    bool is_sink;          /* no other node depends on it */
    bool device_updatable; /* kernels can change it, or a node of its child graph */
    size_t dependency_count;
    struct kt_node **dependencies; /* in the order of its edges */
    const struct kt_node *primary; /* the one of those that it may overlap, or NULL */
};

struct kt_graph {
    size_t count;
    struct kt_node *nodes; /* in the order in which they were added */
    /* A fixed topological order, which has each node as early as it was added, but after its
     * dependencies. */
    struct kt_node **order;
    bool device_updatable; /* true if any of its nodes is */
    /* These say how its nodes, or those of a child graph, can run at the same time. */
    bool has_branches, has_programmatic_edges;
    bool has_memory_nodes, has_conditional_nodes; /* a child graph's count too */
};

/* A kernel node that is selected in one launch of its graph, with the numbers that its row got. */
struct kt_selected_node {
    struct kt_node *node;
    uint64_t id, nth;
    uint32_t graph_node;
    bool is_passenger;
    struct kt_launch_origin origin;
};

/* The selected nodes of one launch of a graph, in the graph's order. */
struct kt_selected_nodes {
    struct kt_selected_node *items;
    size_t count, capacity;
};

/* One node that is being run by itself. */
struct kt_node_step {
    struct kt_node *node;
    CUstream stream;
    const struct kt_context *context;
    const struct kt_graph *graph;            /* the whole one that is launched */
    struct kt_relay *relay;                  /* NULL unless this node is its head */
    const struct kt_selected_node *selected; /* NULL unless this node is selected */
};

/* Returns the launch of a kernel node. It points into the node, so an update invalidates it. */
static inline struct kt_launch kt_node_launch(struct kt_node *node, CUstream stream)
{
    struct kt_launch launch = node->work.kernel.launch;
    launch.config.attrs = node->work.kernel.attributes;
    launch.config.hStream = stream;
    launch.tensors = node->work.recorded.tensors;
    return launch;
}

#endif
