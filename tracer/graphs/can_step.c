#include "tracer/graphs/can_step.h"

#include "tracer/trace/transfers.h"

#define PORTABLE_CLUSTER_SIZE 8

struct inspection {
    CUcontext context;
    const char *obstacle;
};

static bool is_pageable(CUmemorytype type, uint64_t address)
{
    unsigned known;
    return type != CU_MEMORYTYPE_ARRAY &&
           kt_cu.cuPointerGetAttribute(&known, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
               CUDA_SUCCESS;
}

/* A graph keeps what its functions allowed when it was made; a plain launch gets what they allow
 * now. Raising that for a moment is no way out: it would override the runtime's later settings. */
static bool is_still_allowed(struct kt_node *node)
{
    CUlaunchConfig config = kt_node_launch(node, NULL).config;
    CUfunction function;
    int shared = 0, large_clusters = 0;
    if (kt_kernels_resolve(node->work.kernel.launch.handle, &function) != CUDA_SUCCESS)
        return false;
    kt_cu.cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
    kt_cu.cuFuncGetAttribute(&large_clusters, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                             function);
    for (const CUlaunchAttribute *a = config.attrs; a < config.attrs + config.numAttrs; a++)
        if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && !large_clusters &&
            a->value.clusterDim.x * a->value.clusterDim.y * a->value.clusterDim.z >
                PORTABLE_CLUSTER_SIZE)
            return false;
    return config.sharedMemBytes <= (unsigned)shared;
}

static bool inspect_node(struct kt_node *node, void *opaque)
{
    struct inspection *in = opaque;
    const struct kt_node_work *work = &node->work;
    struct kt_event_row row;
    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        if (work->kernel.context != in->context || !work->kernel.launch.kernel->described)
            in->obstacle = "its graph has kernels of another context";
        else if (!node->disabled && !is_still_allowed(node))
            in->obstacle = "a kernel in its graph needs more shared memory or a larger cluster "
                           "than its function now allows";
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        row = kt_transfer_row(&work->copy);
        /* On a stream, such a copy reads its source at once, or waits with no deadline. */
        if (is_pageable(work->copy.srcMemoryType, row.source) ||
            is_pageable(work->copy.dstMemoryType, row.address))
            in->obstacle = "its graph copies pageable memory";
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        in->obstacle =
            "its graph has memory nodes, whose memory exists only while the driver runs the graph";
        break;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        in->obstacle = "its graph has a conditional node, which only the driver can run";
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        break;
    default:
        in->obstacle =
            "its graph has external semaphores, or nodes of a kind that ktrace does not know";
    }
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
    kt_graph_each(executable->graph, inspect_node, &in);
    return in.obstacle;
}
