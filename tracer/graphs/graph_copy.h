/* A copy of what an executable graph does. The driver cannot read one back, and applications often
 * destroy the source graph at once. */
#ifndef KT_GRAPH_COPY_H
#define KT_GRAPH_COPY_H

#include "tracer/trace/launch.h"

struct kt_graph;

/* What a node does; an update replaces it. */
struct kt_node_work {
    CUgraphNodeType type;
    void *storage; /* owned: a kernel's arguments, or a batch's operations */
    union {
        struct {
            struct kt_launch launch; /* its attributes are set only while it is in use */
            CUcontext context;
            CUlaunchAttribute attributes[4];
        } kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS set;
        CUDA_HOST_NODE_PARAMS host;
        CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
        CUevent event;
        struct {
            uint64_t address, size;
        } memory;
    };
};

struct kt_node {
    CUgraphNode origin; /* updates name a node by this, even after it is destroyed */
    struct kt_node_work work;
    struct kt_graph *child;
    bool disabled, is_sink;
    size_t dependency_count;
    struct kt_node **dependencies; /* in the order of its edges */
};

struct kt_graph {
    size_t count;
    struct kt_node *nodes; /* in the order that they were added */
    /* A fixed topological order: each node as early as it was added, but after its dependencies. */
    struct kt_node **order;
    bool device_updatable;
};

int kt_graph_copy(CUgraph source, CUcontext context, struct kt_graph **out, struct kt_error *err);
void kt_graph_free(struct kt_graph *graph); /* NULL is accepted */
/* Gives each node the work of its partner in `source`, pairing them as cuGraphExecUpdate() does. */
int kt_graph_update(struct kt_graph *graph, CUgraph source, CUcontext context,
                    struct kt_error *err);

int kt_node_set_kernel(struct kt_node *node, const CUDA_KERNEL_NODE_PARAMS *kernel,
                       CUcontext context, struct kt_error *err);
int kt_node_set_batch(struct kt_node *node, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch,
                      struct kt_error *err);
struct kt_launch kt_node_launch(struct kt_node *node, CUstream stream);

/* Visits the nodes in order, those of a child graph after its node, until `visit` returns false. */
bool kt_graph_each(const struct kt_graph *graph, bool (*visit)(struct kt_node *node, void *opaque),
                   void *opaque);

#endif
