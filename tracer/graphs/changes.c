#include "tracer/graphs/changes.h"

#include <string.h>

#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/graphs/executables.h"
#include "tracer/graphs/graph_copy.h"
#include "tracer/graphs/memory_lock.h"
#include "tracer/graphs/stepper.h"
#include "tracer/trace/calls.h"

/* Where a call that instantiates a graph has its parameters. */
struct instantiate_call {
    struct kt_call_param executable, source;
};

/* How a call changes an executable graph, and where it has its parameters. */
struct change_call {
    /* `node` is NULL for a call that changes the whole graph. */
    int (*apply)(struct kt_executable *executable, struct kt_node *node,
                 const struct kt_api_call *call, struct kt_error *err);
    struct kt_call_param executable, node, value;
    /* A call for one type of node gives only `size` bytes of a CUgraphNodeParams, which belong at
     * `offset`. `value` points to them, unless it is itself that handle. */
    size_t offset, size;
    bool value_is_handle;
};

/* `graph` is a CUgraph, and `executable` a CUgraphExec; either may be 0. */
static void send_row(struct kt_api_call *call, enum kt_event_kind kind, uint64_t graph,
                     uint64_t executable)
{
    kt_call_send_event_at_exit(
        call, &(struct kt_event_row){ .kind = kind, .source = graph, .value = executable });
}

/* cuGraphCreate() and cuGraphClone() both have the new graph as their first parameter. */
static void exit_create(struct kt_api_call *call)
{
    struct kt_call_param graph = KT_PARAM(cuGraphCreate_params, phGraph);
    send_row(call, KT_EVENT_GRAPH_CREATE, kt_call_output(call, graph), 0);
}

/* To keep a graph, the call is given another one, in the way that stepper.c has tested. */
static void enter_destroy_source(struct kt_api_call *call)
{
    cuGraphDestroy_params *p = (cuGraphDestroy_params *)call->parameters;
    struct kt_executable *executable = kt_executables_find_source(p->hGraph);
    CUgraph other;
    kt_call_begin_row(call);
    call->state = p->hGraph;
    if (executable && kt_cu.cuGraphCreate(&other, 0) == CUDA_SUCCESS) {
        executable->owns_source = true;
        p->hGraph = other;
    }
}

static void exit_destroy_source(struct kt_api_call *call)
{
    CUgraph graph = call->state;
    if (call->result == CUDA_SUCCESS) {
        kt_recorded_launches_forget(graph);
        kt_conditions_forget(graph);
    }
    send_row(call, KT_EVENT_GRAPH_DESTROY, (uintptr_t)graph, 0);
}

/* Instantiating can upload the graph too. */
static void enter_instantiate(struct kt_api_call *call)
{
    kt_graph_memory_share(call);
    kt_call_begin_row(call);
}

static void exit_instantiate(struct kt_api_call *call)
{
    const struct instantiate_call *details = call->hook->details;
    CUgraphExec handle = (CUgraphExec)(uintptr_t)kt_call_output(call, details->executable);
    struct kt_executable *executable = NULL;
    struct kt_error err;
    kt_graph_memory_unlock(call);
    send_row(call, KT_EVENT_GRAPH_INSTANTIATE, kt_call_number(call, details->source),
             (uintptr_t)handle);
    if (!handle)
        return;
    if (kt_executable_new(handle, kt_call_pointer(call, details->source), call->context,
                          &executable, &err) < 0)
        kt_warn("the kernels of a graph are missing from the trace: %s", err.message);
    if (kt_tracer.prepared && executable)
        kt_stepper_prepare(call->context, executable, kt_call_pointer(call, details->source));
    kt_executable_free(kt_executables_replace(handle, executable));
}

static void enter_destroy(struct kt_api_call *call)
{
    const cuGraphExecDestroy_params *p = call->parameters;
    struct kt_executable *executable = kt_executables_replace(p->hGraphExec, NULL);
    if (executable && executable->last_launch)
        kt_stepper_forget(executable);
    kt_executable_free(executable);
    kt_call_begin_row(call);
}

static void exit_destroy(struct kt_api_call *call)
{
    const cuGraphExecDestroy_params *p = call->parameters;
    send_row(call, KT_EVENT_GRAPH_DESTROY, 0, (uintptr_t)p->hGraphExec);
}

static void *new_value(const struct kt_api_call *call)
{
    const struct change_call *details = call->hook->details;
    return kt_call_pointer(call, details->value);
}

static int update_graph(struct kt_executable *executable, struct kt_node *node,
                        const struct kt_api_call *call, struct kt_error *err)
{
    (void)node;
    /* The update may have changed the default values of its conditions. */
    kt_relay_free(executable->relay);
    executable->relay = NULL;
    return kt_graph_update(executable->graph, new_value(call), call->context, err);
}

static int set_enabled(struct kt_executable *executable, struct kt_node *node,
                       const struct kt_api_call *call, struct kt_error *err)
{
    (void)executable, (void)err;
    node->disabled = !new_value(call);
    return 0;
}

static int set_any_node(struct kt_executable *executable, struct kt_node *node,
                        const struct kt_api_call *call, struct kt_error *err)
{
    (void)executable;
    return kt_graph_set_node(node, new_value(call), call->context, err);
}

static int set_typed_node(struct kt_executable *executable, struct kt_node *node,
                          const struct kt_api_call *call, struct kt_error *err)
{
    const struct change_call *details = call->hook->details;
    CUgraphNodeParams parameters = { .type = node->work.type };
    void *value = new_value(call);
    (void)executable;
    memcpy((char *)&parameters + details->offset, details->value_is_handle ? (void *)&value : value,
           details->size);
    return kt_graph_set_node(node, &parameters, call->context, err);
}

static int change(struct kt_executable *executable, const struct kt_api_call *call,
                  struct kt_error *err)
{
    const struct change_call *details = call->hook->details;
    struct kt_node *node = NULL;
    if (details->node.size &&
        !(node = kt_map_get(&executable->by_origin, kt_call_number(call, details->node), 0)))
        return kt_fail_unavailable(err, "%s named a node that it was not made from",
                                   call->hook->name);
    return details->apply(executable, node, call, err);
}

static void exit_change(struct kt_api_call *call)
{
    const struct change_call *details = call->hook->details;
    struct kt_executable *executable =
        kt_executables_find(kt_call_pointer(call, details->executable));
    struct kt_error err;
    kt_call_send_event_at_exit(
        call, &(struct kt_event_row){ .kind = KT_EVENT_GRAPH_UPDATE,
                                      .address = kt_call_number(call, details->node),
                                      .source = details->node.size ? 0 : (uintptr_t)new_value(call),
                                      .value = kt_call_number(call, details->executable) });
    if (call->result != CUDA_SUCCESS || !executable || change(executable, call, &err) == 0)
        return;
    executable->stale = true;
    kt_warn("a graph's arguments in the trace may be out of date: %s", err.message);
}

#define INSTANTIATE(type)                                                                          \
    .enter = enter_instantiate, .exit = exit_instantiate,                                          \
    KT_DETAILS(instantiate_call, .executable = KT_PARAM(type, phGraphExec),                        \
               .source = KT_PARAM(type, hGraph))
#define CHANGE(type, how, member, ...)                                                             \
    .enter = kt_call_begin_row, .exit = exit_change,                                               \
    KT_DETAILS(change_call, .apply = (how), .executable = KT_PARAM(type, hGraphExec),              \
               .value = KT_PARAM(type, member), __VA_ARGS__)
/* This does not use KT_HOOK, because cuda.h would rename the function on its way there. */
#define NODE(function, how, member, ...)                                                           \
    {                                                                                              \
        .id = CUPTI_DRIVER_TRACE_CBID_##function, .name = #function,                               \
        CHANGE(function##_params, how, member, .node = KT_PARAM(function##_params, hNode),         \
               __VA_ARGS__)                                                                        \
    }
#define STRUCT(part, type) .offset = offsetof(CUgraphNodeParams, part), .size = sizeof(type)
#define HANDLE(part) STRUCT(part, void *), .value_is_handle = true

static const struct kt_hook hooks[] = {
    KT_HOOK(cuGraphInstantiate, INSTANTIATE(cuGraphInstantiate_params)),
    KT_HOOK(cuGraphInstantiate_v2, INSTANTIATE(cuGraphInstantiate_v2_params)),
    KT_HOOK(cuGraphInstantiateWithFlags, INSTANTIATE(cuGraphInstantiateWithFlags_params)),
    KT_HOOKS(cuGraphInstantiateWithParams, _ptsz, 0,
             INSTANTIATE(cuGraphInstantiateWithParams_params)),
    KT_HOOK(cuGraphCreate, .enter = kt_call_begin_row, .exit = exit_create),
    KT_HOOK(cuGraphClone, .enter = kt_call_begin_row, .exit = exit_create),
    KT_HOOK(cuGraphDestroy, .enter = enter_destroy_source, .exit = exit_destroy_source),
    KT_HOOK(cuGraphExecDestroy, .enter = enter_destroy, .exit = exit_destroy),
    KT_HOOK(cuGraphExecUpdate, CHANGE(cuGraphExecUpdate_params, update_graph, hGraph)),
    KT_HOOK(cuGraphExecUpdate_v2, CHANGE(cuGraphExecUpdate_v2_params, update_graph, hGraph)),
    NODE(cuGraphNodeSetEnabled, set_enabled, isEnabled),
    NODE(cuGraphExecNodeSetParams, set_any_node, nodeParams),
    NODE(cuGraphExecKernelNodeSetParams, set_typed_node, nodeParams,
         STRUCT(kernel, CUDA_KERNEL_NODE_PARAMS_v1)),
    NODE(cuGraphExecKernelNodeSetParams_v2, set_typed_node, nodeParams,
         STRUCT(kernel, CUDA_KERNEL_NODE_PARAMS_v2)),
    NODE(cuGraphExecMemcpyNodeSetParams, set_typed_node, copyParams,
         STRUCT(memcpy.copyParams, CUDA_MEMCPY3D)),
    NODE(cuGraphExecMemsetNodeSetParams, set_typed_node, memsetParams,
         STRUCT(memset, CUDA_MEMSET_NODE_PARAMS)),
    NODE(cuGraphExecHostNodeSetParams, set_typed_node, nodeParams,
         STRUCT(host, CUDA_HOST_NODE_PARAMS)),
    NODE(cuGraphExecBatchMemOpNodeSetParams, set_typed_node, nodeParams,
         STRUCT(memOp, CUDA_BATCH_MEM_OP_NODE_PARAMS)),
    NODE(cuGraphExecChildGraphNodeSetParams, set_typed_node, childGraph, HANDLE(graph.graph)),
    NODE(cuGraphExecEventRecordNodeSetEvent, set_typed_node, event, HANDLE(eventRecord.event)),
    NODE(cuGraphExecEventWaitNodeSetEvent, set_typed_node, event, HANDLE(eventWait.event)),
};
KT_HOOK_TABLE(kt_graph_change_hooks, hooks);
