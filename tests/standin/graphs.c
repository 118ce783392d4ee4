/* Building a graph and reading it back. Nodes are added by stream capture or by cuGraphAddNode(),
 * which stands for all the calls that add one. A conditional node is an `if` with one body. */
#include <string.h>

#include "common/util/base.h"
#include "tests/standin/standin.h"

GIVES(cuGraphCreate, standin_new(sizeof(**out)), CUgraph *out, unsigned flags)

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *out, CUgraph graph,
                                        CUcontext context, unsigned value, unsigned flags)
{
    TRACED(cuGraphConditionalHandleCreate, out, graph, context, value, flags);
    graph->defaults.values[graph->defaults.count++] = value;
    *out = graph->defaults.count;
    RETURN(CUDA_SUCCESS);
}

void standin_add_to(struct standin_nodes *list, CUgraphNode node)
{
    KT_EACH (known, *list)
        if (*known == node)
            return;
    *KT_PUSH(*list) = node;
}

CUgraphNode standin_add_node(CUgraph graph, const CUgraphNode *dependencies, size_t count,
                             const struct standin_work *work)
{
    CUgraphNode node = standin_new(sizeof(*node));
    node->work = *work;
    standin_keep(&node->work);
    for (size_t i = 0; i < count; i++)
        standin_add_to(&node->dependencies, dependencies[i]);
    standin_add_to(&graph->nodes, node);
    return node;
}

void standin_set_node(CUgraphNode node, const CUgraphNodeParams *parameters)
{
    const CUDA_KERNEL_NODE_PARAMS_v3 *kernel = &parameters->kernel;
    node->work.node = *parameters;
    if (parameters->type == CU_GRAPH_NODE_TYPE_KERNEL)
        node->work.function =
            standin_resolve(kernel->func ? kernel->func : (CUfunction)kernel->kern,
                            kernel->ctx ? kernel->ctx : standin_context());
    standin_keep(&node->work);
}

CUgraph standin_clone(CUgraph graph)
{
    CUgraph clone = standin_new(sizeof(*clone));
    clone->defaults = graph->defaults;
    KT_EACH (origin, graph->nodes) {
        CUgraphNode node = standin_add_node(clone, NULL, 0, &(*origin)->work);
        node->origin = *origin;
        node->child = (*origin)->child ? standin_clone((*origin)->child) : NULL;
    }
    KT_EACH (node, clone->nodes)
        KT_EACH (dependency, (*node)->origin->dependencies)
            KT_EACH (other, clone->nodes)
                if ((*other)->origin == *dependency)
                    standin_add_to(&(*node)->dependencies, *other);
    return clone;
}

CUresult cuGraphAddNode_v2(CUgraphNode *out, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *given)
{
    TRACED(cuGraphAddNode_v2, out, graph, dependencies, edges, count, given);
    CUgraphNode node =
        standin_add_node(graph, dependencies, count,
                         &(struct standin_work){ .node.type = CU_GRAPH_NODE_TYPE_EMPTY });
    standin_set_node(node, given);
    if (given->type == CU_GRAPH_NODE_TYPE_GRAPH)
        node->child = standin_clone(given->graph.graph);
    if (given->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        cuGraphCreate(&node->child, 0);
        given->conditional.phGraph_out = &node->child;
    }
    *out = node;
    RETURN(CUDA_SUCCESS);
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        standin_add_to(&to[i]->dependencies, from[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *parameters)
{
    standin_set_node(node, parameters);
    return CUDA_SUCCESS;
}

/* What the queries below point to belongs to the node. It is overwritten here, so that a reader who
 * kept such a pointer gets a wrong result. */
CUresult cuGraphDestroy(CUgraph graph)
{
    TRACED(cuGraphDestroy, graph);
    graph = parameters.hGraph;
    KT_EACH (node, graph->nodes) {
        const struct standin_work *work = &(*node)->work;
        if (work->node.type == CU_GRAPH_NODE_TYPE_KERNEL)
            for (size_t i = 0; i < work->function->kernel->parameter_count; i++)
                memset(work->node.kernel.kernelParams[i], 0xdd, work->function->kernel->sizes[i]);
        if (work->node.type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
            memset(work->node.memOp.paramArray, 0xdd,
                   work->node.memOp.count * sizeof(CUstreamBatchMemOpParams));
        (*node)->destroyed = true;
        if ((*node)->child)
            cuGraphDestroy((*node)->child);
    }
    graph->destroyed = true;
    RETURN(CUDA_SUCCESS);
}

static CUresult give_nodes(const struct standin_nodes *list, CUgraphNode *out, size_t *count)
{
    *count = out ? kt_min(*count, list->count) : list->count;
    for (size_t i = 0; out && i < *count; i++)
        out[i] = list->items[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *out, size_t *count)
{
    if (graph->destroyed || standin_refuses(__func__))
        return CUDA_ERROR_INVALID_VALUE;
    return give_nodes(&graph->nodes, out, count);
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *out, CUgraphEdgeData *edges,
                                       size_t *count)
{
    return give_nodes(&node->dependencies, out, count);
}

GIVES(cuGraphNodeGetType, node->work.node.type, CUgraphNode node, CUgraphNodeType *out)
GIVES(cuGraphChildGraphNodeGetGraph, node->child, CUgraphNode node, CUgraph *out)

/* Defines a query of one kind of node. The member of CUgraphNodeParams is a later version of the
 * struct that is asked for, and begins like it. */
#define QUERY(function, kind, member, result)                                                      \
    CUresult function(CUgraphNode node, __typeof__(result) *out)                                   \
    {                                                                                              \
        if (node->work.node.type != CU_GRAPH_NODE_TYPE_##kind)                                     \
            return CUDA_ERROR_INVALID_VALUE;                                                       \
        memcpy(out, &node->work.node.member, sizeof(result));                                      \
        return CUDA_SUCCESS;                                                                       \
    }

QUERY(cuGraphKernelNodeGetParams_v2, KERNEL, kernel, CUDA_KERNEL_NODE_PARAMS)
QUERY(cuGraphMemcpyNodeGetParams, MEMCPY, memcpy.copyParams, CUDA_MEMCPY3D)
QUERY(cuGraphMemsetNodeGetParams, MEMSET, memset, CUDA_MEMSET_NODE_PARAMS)
QUERY(cuGraphHostNodeGetParams, HOST, host, CUDA_HOST_NODE_PARAMS)
QUERY(cuGraphEventWaitNodeGetEvent, WAIT_EVENT, eventWait.event, CUevent)
QUERY(cuGraphEventRecordNodeGetEvent, EVENT_RECORD, eventRecord.event, CUevent)
QUERY(cuGraphBatchMemOpNodeGetParams, BATCH_MEM_OP, memOp, CUDA_BATCH_MEM_OP_NODE_PARAMS)
QUERY(cuGraphMemAllocNodeGetParams, MEM_ALLOC, alloc, CUDA_MEM_ALLOC_NODE_PARAMS)
QUERY(cuGraphMemFreeNodeGetParams, MEM_FREE, free.dptr, CUdeviceptr)

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       CUkernelNodeAttrValue *out)
{
    memset(out, 0, sizeof(*out));
    for (unsigned i = 0; i < node->work.attribute_count; i++)
        if (node->work.attributes[i].id == id)
            *out = node->work.attributes[i].value;
    return CUDA_SUCCESS;
}
