#include "tracer/graphs/can_step.h"

#include "tracer/graphs/driver_turn.h"
#include "tracer/graphs/graph_copy.h"
#include "tracer/graphs/node_types.h"

struct inspection {
    CUcontext context;
    const char *obstacle;
};

static bool inspect_node(struct kt_node *node, void *opaque)
{
    struct inspection *in = opaque;
    const struct kt_node_type *type = kt_node_type_of(node);
    in->obstacle = type->find_obstacle ? type->find_obstacle(node, in->context) : type->obstacle;
    return !in->obstacle;
}

const char *kt_graph_obstacle(const struct kt_executable *executable,
                              const struct kt_context *context, CUstream stream)
{
    struct inspection in = { 0 };
    if (executable->stale)
        return "a change to its graph could not be followed";
    if (executable->for_device || executable->graph->device_updatable)
        return "kernels can launch or change its graph, unseen by the host";
    if (!context || !context->ready || !context->empty_graph ||
        kt_cu.cuStreamGetCtx(stream, &in.context) != CUDA_SUCCESS || in.context != context->handle)
        return "its graph cannot be run node by node in this context, or with this driver";
    if (kt_graph_needs_driver(executable->graph) && (!executable->source || !context->node_kernel))
        return "its graph has memory nodes or conditional nodes, and ktrace could not prepare for "
               "those in this context";
    kt_graph_each(executable->graph, inspect_node, &in);
    return in.obstacle;
}
