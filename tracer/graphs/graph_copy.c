#include "tracer/graphs/graph_copy.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"

#define NESTING_LIMIT 64

int kt_node_set_kernel(struct kt_node *node, const CUDA_KERNEL_NODE_PARAMS *p, CUcontext context,
                       struct kt_error *err)
{
    CUfunction handle = p->func ? p->func : (CUfunction)p->kern;
    CUcontext own = !p->func && p->ctx ? p->ctx : context, popped;
    bool pushed = own != context && kt_cu.cuCtxPushCurrent(own) == CUDA_SUCCESS;
    struct kt_kernel *kernel = kt_kernels_find(handle, own);
    if (pushed)
        kt_cu.cuCtxPopCurrent(&popped);
    /* A table of pointers, as cuLaunchKernel() takes it, and behind it the bytes. */
    void **table =
        kernel ? malloc((kernel->parameter_count + 1) * sizeof(void *) + kernel->argument_size)
               : NULL;
    if (!table)
        return kt_no_memory(err);
    unsigned char *bytes = (unsigned char *)(table + kernel->parameter_count + 1);
    kt_kernel_pack(kernel, p->kernelParams, p->extra, bytes);
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        table[i] = bytes + kernel->parameters[i].offset;
    free(node->work.storage);
    node->work.storage = table;
    node->work.kernel.context = p->ctx ? p->ctx : context;
    node->work.kernel.launch = (struct kt_launch){
        .kernel = kernel,
        .handle = handle,
        .config = { p->gridDimX, p->gridDimY, p->gridDimZ, p->blockDimX, p->blockDimY, p->blockDimZ,
                    p->sharedMemBytes, NULL, NULL, node->work.kernel.launch.config.numAttrs },
        .parameters = table,
    };
    return 0;
}

int kt_node_set_batch(struct kt_node *node, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch,
                      struct kt_error *err)
{
    CUstreamBatchMemOpParams *operations = calloc(batch->count + 1, sizeof(*operations));
    if (!operations)
        return kt_no_memory(err);
    free(node->work.storage);
    node->work.storage = memcpy(operations, batch->paramArray, batch->count * sizeof(*operations));
    node->work.batch = *batch;
    node->work.batch.paramArray = operations;
    return 0;
}

struct kt_launch kt_node_launch(struct kt_node *node, CUstream stream)
{
    struct kt_launch launch = node->work.kernel.launch;
    launch.config.attrs = node->work.kernel.attributes;
    launch.config.hStream = stream;
    return launch;
}

/* Only the attributes that decide what a kernel does, and not just how fast. */
static void copy_attributes(struct kt_graph *graph, struct kt_node *node)
{
    static const CUlaunchAttributeID ids[] = {
        CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        KT_PREFERRED_CLUSTER_DIMENSION,
    };
    _Static_assert(KT_COUNT(ids) == KT_COUNT(node->work.kernel.attributes), "room for each");
    for (size_t i = 0; i < KT_COUNT(ids); i++) {
        CUlaunchAttribute attribute = { .id = ids[i] };
        if (kt_cu.cuGraphKernelNodeGetAttribute(node->origin, ids[i], &attribute.value) ==
                CUDA_SUCCESS &&
            !kt_all_zero(&attribute.value, kt_launch_attribute_size(ids[i])))
            node->work.kernel.attributes[node->work.kernel.launch.config.numAttrs++] = attribute;
    }
    CUlaunchAttributeValue value = { .deviceUpdatableKernelNode = { 0 } };
    kt_cu.cuGraphKernelNodeGetAttribute(node->origin,
                                        CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value);
    graph->device_updatable |= value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

static int copy_graph(CUgraph source, CUcontext context, int depth, struct kt_graph **out,
                      struct kt_error *err);

static int copy_work(struct kt_graph *graph, struct kt_node *node, CUcontext context, int depth,
                     struct kt_error *err)
{
    struct kt_node_work *work = &node->work;
    CUDA_KERNEL_NODE_PARAMS kernel = { 0 };
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = { 0 };
    CUgraph child;
    int status = KT_CU(err, cuGraphNodeGetType, node->origin, &work->type);
    switch (status < 0 ? CU_GRAPH_NODE_TYPE_EMPTY : work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        copy_attributes(graph, node);
        return KT_CU(err, cuGraphKernelNodeGetParams, node->origin, &kernel) < 0
                   ? -1
                   : kt_node_set_kernel(node, &kernel, context, err);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return KT_CU(err, cuGraphMemcpyNodeGetParams, node->origin, &work->copy);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return KT_CU(err, cuGraphMemsetNodeGetParams, node->origin, &work->set);
    case CU_GRAPH_NODE_TYPE_HOST:
        return KT_CU(err, cuGraphHostNodeGetParams, node->origin, &work->host);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return KT_CU(err, cuGraphEventWaitNodeGetEvent, node->origin, &work->event);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return KT_CU(err, cuGraphEventRecordNodeGetEvent, node->origin, &work->event);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return KT_CU(err, cuGraphBatchMemOpNodeGetParams, node->origin, &batch) < 0
                   ? -1
                   : kt_node_set_batch(node, &batch, err);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        status = KT_CU(err, cuGraphMemAllocNodeGetParams, node->origin, &allocation);
        work->memory.address = allocation.dptr;
        work->memory.size = allocation.bytesize;
        return status;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        status = KT_CU(err, cuGraphMemFreeNodeGetParams, node->origin, &allocation.dptr);
        work->memory.address = allocation.dptr;
        return status;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        if (KT_CU(err, cuGraphChildGraphNodeGetGraph, node->origin, &child) < 0 ||
            copy_graph(child, context, depth + 1, &node->child, err) < 0)
            return -1;
        graph->device_updatable |= node->child->device_updatable;
        return 0;
    default:
        return status;
    }
}

static int copy_edges(struct kt_node *node, const struct kt_map *by_origin, struct kt_error *err)
{
    size_t count = 0;
    if (KT_CU(err, cuGraphNodeGetDependencies_v2, node->origin, NULL, NULL, &count) < 0)
        return -1;
    if (!count)
        return 0;
    /* Without room for edge data, the query fails on a programmatic edge. */
    CUgraphEdgeData *edges = calloc(count, sizeof(*edges));
    CUgraphNode *origins = calloc(count, sizeof(CUgraphNode));
    node->dependencies = calloc(count, sizeof(struct kt_node *));
    int status =
        edges && origins && node->dependencies
            ? KT_CU(err, cuGraphNodeGetDependencies_v2, node->origin, origins, edges, &count)
            : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct kt_node *dependency = kt_map_get(by_origin, (uintptr_t)origins[i], 0);
        if (dependency) {
            node->dependencies[node->dependency_count++] = dependency;
            dependency->is_sink = false;
        }
    }
    free(edges);
    free(origins);
    return status;
}

/* Depth first, with a stack of its own: a chain may have a million nodes. */
static int sort_nodes(struct kt_graph *graph, struct kt_error *err)
{
    size_t *visited = calloc(graph->count + 1, sizeof(*visited)),
           placed = 0; /* dependencies, plus 1 */
    size_t *stack = calloc(graph->count + 1, sizeof(*stack));
    for (size_t start = 0; visited && stack && start < graph->count; start++) {
        if (visited[start])
            continue;
        visited[stack[0] = start] = 1;
        for (size_t height = 1; height;) {
            struct kt_node *node = &graph->nodes[stack[height - 1]];
            size_t *next = &visited[stack[height - 1]];
            if (*next > node->dependency_count) {
                graph->order[placed++] = node;
                height--;
                continue;
            }
            size_t dependency = (size_t)(node->dependencies[(*next)++ - 1] - graph->nodes);
            if (!visited[dependency])
                visited[stack[height++] = dependency] = 1;
        }
    }
    free(visited);
    free(stack);
    return placed == graph->count ? 0 : kt_no_memory(err);
}

static int copy_nodes(struct kt_graph *graph, const CUgraphNode *origins, CUcontext context,
                      int depth, struct kt_error *err)
{
    struct kt_map by_origin = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < graph->count; i++) {
        struct kt_map_entry *entry = kt_map_put(&by_origin, (uintptr_t)origins[i], 0);
        graph->nodes[i] = (struct kt_node){ .origin = origins[i], .is_sink = true };
        if (entry)
            entry->pointer = &graph->nodes[i];
        status =
            entry ? copy_work(graph, &graph->nodes[i], context, depth, err) : kt_no_memory(err);
    }
    for (size_t i = 0; status == 0 && i < graph->count; i++)
        status = copy_edges(&graph->nodes[i], &by_origin, err);
    kt_map_clear(&by_origin);
    return status < 0 ? -1 : sort_nodes(graph, err);
}

static int copy_graph(CUgraph source, CUcontext context, int depth, struct kt_graph **out,
                      struct kt_error *err)
{
    size_t count = 0;
    if (depth > NESTING_LIMIT)
        return kt_fail_unavailable(err, "its child graphs nest more than %d deep", NESTING_LIMIT);
    if (KT_CU(err, cuGraphGetNodes, source, NULL, &count) < 0)
        return -1;
    struct kt_graph *graph = calloc(1, sizeof(*graph));
    CUgraphNode *origins = calloc(count + 1, sizeof(CUgraphNode));
    int status = 0;
    if (!graph || !origins || !(graph->nodes = calloc(count + 1, sizeof(*graph->nodes))) ||
        !(graph->order = calloc(count + 1, sizeof(struct kt_node *))))
        status = kt_no_memory(err);
    else if (count && (status = KT_CU(err, cuGraphGetNodes, source, origins, &count)) == 0)
        graph->count = count;
    if (status == 0)
        status = copy_nodes(graph, origins, context, depth, err);
    free(origins);
    if (status < 0)
        kt_graph_free(graph);
    else
        *out = graph;
    return status;
}

int kt_graph_copy(CUgraph source, CUcontext context, struct kt_graph **out, struct kt_error *err)
{
    return copy_graph(source, context, 0, out, err);
}

void kt_graph_free(struct kt_graph *graph)
{
    if (!graph)
        return;
    for (size_t i = 0; i < graph->count; i++) {
        kt_graph_free(graph->nodes[i].child);
        free(graph->nodes[i].work.storage);
        free(graph->nodes[i].dependencies);
    }
    free(graph->nodes);
    free(graph->order);
    free(graph);
}

/* The sinks pair up in the order that they were added, and the rest by following edges in order. */
static bool take_work(struct kt_graph *graph, struct kt_graph *from)
{
    struct kt_node **partners =
        graph->count == from->count ? calloc(graph->count + 1, sizeof(struct kt_node *)) : NULL;
    bool alike = partners != NULL;
    for (size_t i = 0, j = 0; alike && i < graph->count; i++) {
        if (!graph->nodes[i].is_sink)
            continue;
        while (j < from->count && !from->nodes[j].is_sink)
            j++;
        partners[i] = j < from->count ? &from->nodes[j++] : NULL;
    }
    for (size_t i = graph->count; alike && i-- > 0;) {
        struct kt_node *node = graph->order[i], *partner = partners[node - graph->nodes];
        alike = partner && partner->work.type == node->work.type &&
                partner->dependency_count == node->dependency_count &&
                (!node->child || take_work(node->child, partner->child));
        if (!alike)
            break;
        for (size_t d = 0; d < node->dependency_count; d++)
            partners[node->dependencies[d] - graph->nodes] = partner->dependencies[d];
        struct kt_node_work old = node->work;
        node->work = partner->work;
        partner->work = old;
    }
    free(partners);
    return alike;
}

int kt_graph_update(struct kt_graph *graph, CUgraph source, CUcontext context, struct kt_error *err)
{
    struct kt_graph *from;
    if (kt_graph_copy(source, context, &from, err) < 0)
        return -1;
    bool alike = take_work(graph, from);
    kt_graph_free(from);
    return alike ? 0
                 : kt_fail_unavailable(err,
                                       "the nodes of an update could not be paired with its own");
}

bool kt_graph_each(const struct kt_graph *graph, bool (*visit)(struct kt_node *node, void *opaque),
                   void *opaque)
{
    for (size_t i = 0; i < graph->count; i++) {
        struct kt_node *node = graph->order[i];
        if (!visit(node, opaque) || (node->child && !kt_graph_each(node->child, visit, opaque)))
            return false;
    }
    return true;
}
