/* Executable graphs: making, changing and launching them. An executable is a clone of its graph.
 * Each node is queued on a stream of its own, so nothing but the graph's edges orders the nodes. */
#include <stdlib.h>
#include <string.h>

#include "common/util/base.h"
#include "tests/standin/standin.h"

/* cuda.h renames these to their later versions, but programs built long ago still call them. */
#undef cuGraphInstantiate
#undef cuGraphExecUpdate
#undef cuGraphExecKernelNodeSetParams

struct CUgraphExec_st {
    CUgraph graph; /* NULL once it is destroyed */
    cuuint64_t flags;
    struct standin_conditions conditions;
    struct standin_point last_launch;
};

static CUresult instantiate(CUgraphExec *out, CUgraph graph, cuuint64_t flags)
{
    if (graph->destroyed)
        return CUDA_ERROR_INVALID_VALUE;
    *out = standin_new(sizeof(**out));
    **out = (struct CUgraphExec_st){ .graph = standin_clone(graph), .flags = flags };
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *out, CUgraph graph, CUgraphNode *bad, char *log,
                            size_t size)
{
    TRACED(cuGraphInstantiate, out, graph, bad, log, size);
    RETURN(instantiate(out, graph, 0));
}

CUresult cuGraphInstantiate_v2(CUgraphExec *out, CUgraph graph, CUgraphNode *bad, char *log,
                               size_t size)
{
    TRACED(cuGraphInstantiate_v2, out, graph, bad, log, size);
    RETURN(instantiate(out, graph, 0));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags)
{
    TRACED(cuGraphInstantiateWithFlags, out, graph, flags);
    RETURN(instantiate(out, graph, flags));
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *out, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *how)
{
    TRACED(cuGraphInstantiateWithParams, out, graph, how);
    RETURN(instantiate(out, graph, how->flags));
}

CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec *out, CUgraph graph,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS *how)
{
    TRACED(cuGraphInstantiateWithParams_ptsz, out, graph, how);
    RETURN(instantiate(out, graph, how->flags));
}

GIVES(cuGraphExecGetFlags, executable->flags, CUgraphExec executable, cuuint64_t *out)

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    TRACED(cuGraphExecDestroy, executable);
    executable->graph = NULL;
    RETURN(CUDA_SUCCESS);
}

/* An update is first only compared, so that one that fails changes nothing. */
enum pass { COMPARE, APPLY };

static bool pair_graphs(CUgraph graph, CUgraph from, enum pass pass);

static bool pair_nodes(CUgraphNode node, CUgraphNode from, enum pass pass)
{
    if (node->work.node.type != from->work.node.type ||
        node->dependencies.count != from->dependencies.count ||
        (node->child && !pair_graphs(node->child, from->child, pass)))
        return false;
    if (pass == APPLY) {
        node->work = from->work;
        standin_keep(&node->work);
    }
    for (size_t i = 0; i < node->dependencies.count; i++)
        if (!pair_nodes(node->dependencies.items[i], from->dependencies.items[i], pass))
            return false;
    return true;
}

static bool is_sink(CUgraph graph, CUgraphNode node)
{
    KT_EACH (other, graph->nodes)
        KT_EACH (dependency, (*other)->dependencies)
            if (*dependency == node)
                return false;
    return true;
}

/* As cuda.h describes it: sink nodes pair up in the order that they were added, and the others by
 * following each node's edges in order. */
static bool pair_graphs(CUgraph graph, CUgraph from, enum pass pass)
{
    size_t next = 0;
    if (graph->nodes.count != from->nodes.count)
        return false;
    KT_EACH (node, graph->nodes) {
        if (!is_sink(graph, *node))
            continue;
        while (next < from->nodes.count && !is_sink(from, from->nodes.items[next]))
            next++;
        if (next == from->nodes.count || !pair_nodes(*node, from->nodes.items[next++], pass))
            return false;
    }
    return true;
}

static CUresult update(CUgraph graph, CUgraph from)
{
    return pair_graphs(graph, from, COMPARE) && pair_graphs(graph, from, APPLY)
               ? CUDA_SUCCESS
               : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph from, CUgraphNode *bad,
                           CUgraphExecUpdateResult *result)
{
    TRACED(cuGraphExecUpdate, executable, from, bad, result);
    RETURN(update(executable->graph, from));
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph from,
                              CUgraphExecUpdateResultInfo *result)
{
    TRACED(cuGraphExecUpdate_v2, executable, from, result);
    RETURN(update(executable->graph, from));
}

/* Calls name a node of an executable by the node that it was made from. */
static CUgraphNode find_node(CUgraph graph, CUgraphNode origin)
{
    KT_EACH (node, graph->nodes) {
        CUgraphNode inside = (*node)->child ? find_node((*node)->child, origin) : NULL;
        if (inside || (*node)->origin == origin)
            return inside ? inside : *node;
    }
    return NULL;
}

static CUresult set_node(CUgraphExec executable, CUgraphNode origin, const CUgraphNodeParams *to)
{
    CUgraphNode node = find_node(executable->graph, origin);
    if (!node || node->work.node.type != to->type)
        return CUDA_ERROR_INVALID_VALUE;
    if (to->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return update(node->child, to->graph.graph);
    standin_set_node(node, to);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *to)
{
    TRACED(cuGraphExecNodeSetParams, executable, node, to);
    RETURN(set_node(executable, node, to));
}

/* The body of a call that sets one kind of node. `value` is an earlier version of that member of
 * CUgraphNodeParams, which begins like it. */
#define SET(kind, member, value)                                                                   \
    CUgraphNodeParams general = { .type = CU_GRAPH_NODE_TYPE_##kind };                             \
    memcpy(&general.member, &(value), sizeof(__typeof__(value)));                                  \
    RETURN(set_node(executable, node, &general))

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS_v1 *to)
{
    TRACED(cuGraphExecKernelNodeSetParams, executable, node, to);
    SET(KERNEL, kernel, *to);
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *to)
{
    TRACED(cuGraphExecKernelNodeSetParams_v2, executable, node, to);
    SET(KERNEL, kernel, *to);
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMCPY3D *to, CUcontext context)
{
    TRACED(cuGraphExecMemcpyNodeSetParams, executable, node, to, context);
    SET(MEMCPY, memcpy.copyParams, *to);
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS *to, CUcontext context)
{
    TRACED(cuGraphExecMemsetNodeSetParams, executable, node, to, context);
    SET(MEMSET, memset, *to);
}

CUresult cuGraphExecHostNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                      const CUDA_HOST_NODE_PARAMS *to)
{
    TRACED(cuGraphExecHostNodeSetParams, executable, node, to);
    SET(HOST, host, *to);
}

CUresult cuGraphExecBatchMemOpNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                            const CUDA_BATCH_MEM_OP_NODE_PARAMS *to)
{
    TRACED(cuGraphExecBatchMemOpNodeSetParams, executable, node, to);
    SET(BATCH_MEM_OP, memOp, *to);
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph to)
{
    TRACED(cuGraphExecChildGraphNodeSetParams, executable, node, to);
    SET(GRAPH, graph.graph, to);
}

CUresult cuGraphExecEventRecordNodeSetEvent(CUgraphExec executable, CUgraphNode node, CUevent to)
{
    TRACED(cuGraphExecEventRecordNodeSetEvent, executable, node, to);
    SET(EVENT_RECORD, eventRecord.event, to);
}

CUresult cuGraphExecEventWaitNodeSetEvent(CUgraphExec executable, CUgraphNode node, CUevent to)
{
    TRACED(cuGraphExecEventWaitNodeSetEvent, executable, node, to);
    SET(WAIT_EVENT, eventWait.event, to);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode origin, unsigned enabled)
{
    TRACED(cuGraphNodeSetEnabled, executable, origin, enabled);
    CUgraphNode node = origin->destroyed ? NULL : find_node(executable->graph, origin);
    if (node)
        node->disabled = !enabled;
    RETURN(node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

struct launch {
    CUstream stream; /* the application's, which activity records name */
    bool in_conditional;
    struct standin_conditions *conditions;
};

static void queue_graph(CUgraph graph, CUstream stream, struct launch launch);

static void queue_node(CUgraphNode node, struct standin_point start, struct launch launch)
{
    CUstream own = (CUstream)node;
    struct standin_work work = node->work;
    if (node->done.stream)
        return;
    standin_enqueue_wait(own, start);
    KT_EACH (dependency, node->dependencies) {
        queue_node(*dependency, start, launch);
        standin_enqueue_wait(own, (*dependency)->done);
    }
    work.stream = launch.stream;
    work.graph_node = (uintptr_t)node;
    work.in_conditional = launch.in_conditional;
    work.conditions = launch.conditions;
    /* A condition is read as its node is queued, so the kernel that sets it must not be held up. */
    if (work.node.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        launch.in_conditional = true;
        if (launch.conditions->values[work.node.conditional.handle - 1])
            queue_graph(node->child, own, launch);
    } else if (node->child) {
        queue_graph(node->child, own, launch);
    } else if (!node->disabled) {
        standin_issue(own, &work);
    }
    node->done = standin_end_of_stream(own);
}

static void queue_graph(CUgraph graph, CUstream stream, struct launch launch)
{
    struct standin_point start = standin_end_of_stream(stream);
    KT_EACH (node, graph->nodes)
        (*node)->done = (struct standin_point){ 0 };
    KT_EACH (node, graph->nodes)
        queue_node(*node, start, launch);
    KT_EACH (node, graph->nodes)
        standin_enqueue_wait(stream, (*node)->done);
}

/* The real driver launches the graph that is in the call's parameters after the ENTER callback,
 * which is not documented. With STANDIN_KEEPS_GRAPH set, the one that was given is launched. */
static CUresult launch_graph(CUgraphExec given, CUgraphExec after_callback, CUstream stream)
{
    CUgraphExec executable = getenv("STANDIN_KEEPS_GRAPH") ? given : after_callback;
    if (standin_fault())
        return standin_fault();
    if (!executable || !executable->graph)
        return CUDA_ERROR_INVALID_VALUE;
    if (standin_is_capturing(stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    /* The launches of one executable run one after another, whatever their streams. */
    standin_enqueue_wait(stream, executable->last_launch);
    executable->conditions = executable->graph->defaults;
    queue_graph(executable->graph, stream,
                (struct launch){ .stream = stream, .conditions = &executable->conditions });
    executable->last_launch = standin_end_of_stream(stream);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    TRACED(cuGraphLaunch, executable, stream);
    RETURN(launch_graph(executable, parameters.hGraph, stream));
}

CUresult cuGraphLaunch_ptsz(CUgraphExec executable, CUstream stream)
{
    TRACED(cuGraphLaunch_ptsz, executable, stream);
    RETURN(launch_graph(executable, parameters.hGraphExec, stream ? stream : CU_STREAM_PER_THREAD));
}
