#include "replay/engine/conditions.h"

/* The driver refuses a handle that no node uses. */
static CUresult add_conditions(CUgraph graph)
{
    CUgraphNode last = NULL;
    CUcontext context;
    CUresult result = kt_cu.cuCtxGetCurrent(&context);
    for (size_t i = 0; result == CUDA_SUCCESS && i < KT_CONDITION_LIMIT; i++) {
        CUgraphNode previous = last;
        CUgraphNodeParams node = { .type = CU_GRAPH_NODE_TYPE_CONDITIONAL };
        node.conditional.type = CU_GRAPH_COND_TYPE_IF;
        node.conditional.size = 1;
        node.conditional.ctx = context;
        result = kt_cu.cuGraphConditionalHandleCreate(&node.conditional.handle, graph, context, 0,
                                                      CU_GRAPH_COND_ASSIGN_DEFAULT);
        if (result == CUDA_SUCCESS)
            result =
                kt_cu.cuGraphAddNode_v2(&last, graph, &previous, NULL, previous != NULL, &node);
    }
    return result;
}

CUresult kt_conditions_launch_captured(struct kt_session *s, CUresult queued)
{
    CUgraph graph = NULL;
    CUresult ended = kt_cu.cuStreamEndCapture(s->stream, &graph);
    CUresult result = queued != CUDA_SUCCESS ? queued : ended;
    if (s->conditional_graph)
        kt_cu.cuGraphExecDestroy(s->conditional_graph);
    s->conditional_graph = NULL;
    if (result == CUDA_SUCCESS)
        result = add_conditions(graph);
    if (result == CUDA_SUCCESS)
        result = kt_cu.cuGraphInstantiateWithFlags(&s->conditional_graph, graph, 0);
    if (graph)
        kt_cu.cuGraphDestroy(graph);
    return result == CUDA_SUCCESS ? kt_cu.cuGraphLaunch(s->conditional_graph, s->stream) : result;
}
