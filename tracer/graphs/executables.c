/* The lock guards only the table: CUDA forbids changing a graph while another thread uses it. */
#include "tracer/graphs/executables.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/core/state.h"
#include "tracer/graphs/stepper.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map by_handle;

struct kt_executable *kt_executables_find(CUgraphExec handle)
{
    pthread_mutex_lock(&lock);
    struct kt_executable *executable = kt_map_get(&by_handle, (uintptr_t)handle, 0);
    pthread_mutex_unlock(&lock);
    return executable;
}

static void free_executable(struct kt_executable *executable)
{
    if (!executable)
        return;
    kt_graph_free(executable->graph);
    kt_map_clear(&executable->by_origin);
    free(executable);
}

/* Gives what had the handle before or, when memory runs out, the new one. */
static struct kt_executable *replace(uint64_t handle, struct kt_executable *executable)
{
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_put(&by_handle, handle, 0);
    struct kt_executable *before = entry ? entry->pointer : executable;
    if (entry && executable)
        entry->pointer = executable;
    else if (entry)
        kt_map_remove(&by_handle, entry);
    pthread_mutex_unlock(&lock);
    return before;
}

static bool index_node(struct kt_node *node, void *by_origin)
{
    struct kt_map_entry *entry = kt_map_put(by_origin, (uintptr_t)node->origin, 0);
    if (entry)
        entry->pointer = node;
    return entry != NULL;
}

static void exit_instantiate(struct kt_api_call *call)
{
    uint64_t handle = kt_call_output(call, call->hook->object);
    struct kt_executable *executable = handle ? calloc(1, sizeof(*executable)) : NULL;
    struct kt_error err = { "out of memory", KT_EXIT_UNAVAILABLE };
    cuuint64_t flags = 0;
    if (!handle)
        return;
    if (executable &&
        kt_graph_copy(kt_call_pointer(call, call->hook->source), call->context, &executable->graph,
                      &err) == 0 &&
        kt_graph_each(executable->graph, index_node, &executable->by_origin)) {
        kt_cu.cuGraphExecGetFlags((CUgraphExec)(uintptr_t)handle, &flags);
        executable->for_device = flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    } else {
        kt_warn("the kernels of a graph are missing from the trace: %s", err.message);
        free_executable(executable);
        executable = NULL;
    }
    free_executable(replace(handle, executable));
    if (kt_tracer.prepared)
        kt_stepper_prepare(call->context);
}

static void enter_destroy(struct kt_api_call *call)
{
    struct kt_executable *executable = replace(kt_call_number(call, call->hook->object), NULL);
    if (executable && executable->last_launch)
        kt_stepper_forget(executable);
    free_executable(executable);
}

static int set_from_node_params(struct kt_node *node, const CUgraphNodeParams *p, CUcontext context,
                                struct kt_error *err)
{
    /* The later versions of these structs begin like the earlier ones. */
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    switch (node->work.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return kt_node_set_kernel(node, memcpy(&kernel, &p->kernel, sizeof(kernel)), context, err);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        node->work.copy = p->memcpy.copyParams;
        return 0;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        memcpy(&node->work.set, &p->memset, sizeof(node->work.set));
        return 0;
    case CU_GRAPH_NODE_TYPE_HOST:
        memcpy(&node->work.host, &p->host, sizeof(node->work.host));
        return 0;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        node->work.event = p->eventWait.event;
        return 0;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return kt_node_set_batch(node, memcpy(&batch, &p->memOp, sizeof(batch)), err);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return kt_graph_update(node->child, p->graph.graph, context, err);
    default:
        return 0;
    }
}

/* How a call gives a node's new parameters. */
enum change { WHOLE_GRAPH, NODE_PARAMS, POINTED_TO, BY_VALUE, ENABLED };

static int change(struct kt_executable *executable, const struct kt_api_call *call,
                  struct kt_error *err)
{
    const struct kt_hook *hook = call->hook;
    void *value = kt_call_pointer(call, hook->value);
    if (hook->kind == WHOLE_GRAPH)
        return kt_graph_update(executable->graph, value, call->context, err);
    struct kt_node *node =
        kt_map_get(&executable->by_origin, kt_call_number(call, hook->source), 0);
    if (!node)
        return kt_fail_unavailable(err, "%s named a node that it was not made from", hook->name);
    if (hook->kind == ENABLED) {
        node->disabled = !value;
        return 0;
    }
    if (hook->kind == NODE_PARAMS)
        return set_from_node_params(node, value, call->context, err);
    CUgraphNodeParams p = { .type = node->work.type };
    void *member = p.type == CU_GRAPH_NODE_TYPE_MEMCPY ? (void *)&p.memcpy.copyParams : p.reserved1;
    memcpy(member, hook->kind == BY_VALUE ? (void *)&value : value, hook->unit);
    return set_from_node_params(node, &p, call->context, err);
}

static void exit_change(struct kt_api_call *call)
{
    struct kt_executable *executable =
        kt_executables_find(kt_call_pointer(call, call->hook->object));
    struct kt_error err;
    if (call->result != CUDA_SUCCESS || !executable || change(executable, call, &err) == 0)
        return;
    executable->stale = true;
    kt_warn("a graph's arguments in the trace may be out of date: %s", err.message);
}

#define INSTANTIATE(type)                                                                          \
    .exit = exit_instantiate, .object = KT_PARAM(type, phGraphExec),                               \
    .source = KT_PARAM(type, hGraph)
#define CHANGE(type, how, member)                                                                  \
    .exit = exit_change, .kind = (how), .object = KT_PARAM(type, hGraphExec),                      \
    .value = KT_PARAM(type, member)
#define NODE(function, how, member, type)                                                          \
    {                                                                                              \
        .id = CUPTI_DRIVER_TRACE_CBID_##function, .name = #function,                               \
        CHANGE(function##_params, how, member), .source = KT_PARAM(function##_params, hNode),      \
        .unit = sizeof(type)                                                                       \
    }

static const struct kt_hook hooks[] = {
    KT_HOOK(cuGraphInstantiate, INSTANTIATE(cuGraphInstantiate_params)),
    KT_HOOK(cuGraphInstantiate_v2, INSTANTIATE(cuGraphInstantiate_v2_params)),
    KT_HOOK(cuGraphInstantiateWithFlags, INSTANTIATE(cuGraphInstantiateWithFlags_params)),
    KT_HOOKS(cuGraphInstantiateWithParams, _ptsz, 0,
             INSTANTIATE(cuGraphInstantiateWithParams_params)),
    KT_HOOK(cuGraphExecDestroy, .enter = enter_destroy,
            .object = KT_PARAM(cuGraphExecDestroy_params, hGraphExec)),
    KT_HOOK(cuGraphExecUpdate, CHANGE(cuGraphExecUpdate_params, WHOLE_GRAPH, hGraph)),
    KT_HOOK(cuGraphExecUpdate_v2, CHANGE(cuGraphExecUpdate_v2_params, WHOLE_GRAPH, hGraph)),
    NODE(cuGraphNodeSetEnabled, ENABLED, isEnabled, unsigned),
    NODE(cuGraphExecNodeSetParams, NODE_PARAMS, nodeParams, void *),
    NODE(cuGraphExecKernelNodeSetParams, POINTED_TO, nodeParams, CUDA_KERNEL_NODE_PARAMS_v1),
    NODE(cuGraphExecKernelNodeSetParams_v2, POINTED_TO, nodeParams, CUDA_KERNEL_NODE_PARAMS_v2),
    NODE(cuGraphExecMemcpyNodeSetParams, POINTED_TO, copyParams, CUDA_MEMCPY3D),
    NODE(cuGraphExecMemsetNodeSetParams, POINTED_TO, memsetParams, CUDA_MEMSET_NODE_PARAMS),
    NODE(cuGraphExecHostNodeSetParams, POINTED_TO, nodeParams, CUDA_HOST_NODE_PARAMS),
    NODE(cuGraphExecBatchMemOpNodeSetParams, POINTED_TO, nodeParams, CUDA_BATCH_MEM_OP_NODE_PARAMS),
    NODE(cuGraphExecChildGraphNodeSetParams, BY_VALUE, childGraph, void *),
    NODE(cuGraphExecEventRecordNodeSetEvent, BY_VALUE, event, void *),
    NODE(cuGraphExecEventWaitNodeSetEvent, BY_VALUE, event, void *),
};
KT_HOOK_TABLE(kt_executable_hooks, hooks);
