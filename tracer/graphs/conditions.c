#include "tracer/graphs/conditions.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/util/map.h"
#include "tracer/core/newer_calls.h"
#include "tracer/trace/calls.h"

#define TOO_MANY (KT_CONDITION_LIMIT + 1)

struct adding_call {
    struct kt_call_param graph, node;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map by_graph;

/* A handle that is made for a body is out of that body's sequence, and it may belong to any of the
 * graphs that exist. All of those then count as having too many. */
static void give_up_on_all(void)
{
    for (struct kt_map_entry *entry = NULL; (entry = kt_map_next(&by_graph, entry));) {
        struct kt_conditions *all = entry->pointer;
        if (all)
            all->count = TOO_MANY;
    }
}

static void add_handle(CUgraph graph, CUgraphConditionalHandle handle, unsigned initial)
{
    struct kt_map_entry *entry = kt_map_put(&by_graph, (uintptr_t)graph, 0);
    if (entry && !entry->pointer)
        entry->pointer = calloc(1, sizeof(struct kt_conditions));
    struct kt_conditions *all = entry ? entry->pointer : NULL;
    if (!all || handle != all->count + 1)
        give_up_on_all();
    else if (all->count++ < KT_CONDITION_LIMIT)
        all->items[handle - 1].initial = initial;
}

static void exit_create_handle(struct kt_api_call *call)
{
    const cuGraphConditionalHandleCreate_params *p = call->parameters;
    if (call->result != CUDA_SUCCESS)
        return;
    pthread_mutex_lock(&lock);
    add_handle(p->hGraph, *p->pHandle_out,
               p->flags & CU_GRAPH_COND_ASSIGN_DEFAULT ? p->defaultLaunchValue : 0);
    pthread_mutex_unlock(&lock);
}

static void exit_add_node(struct kt_api_call *call)
{
    const struct adding_call *details = call->hook->details;
    const CUgraphNodeParams *node = kt_call_pointer(call, details->node);
    if (call->result != CUDA_SUCCESS || node->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return;
    uint64_t index = node->conditional.handle - 1;
    pthread_mutex_lock(&lock);
    struct kt_conditions *all = kt_map_get(&by_graph, kt_call_number(call, details->graph), 0);
    if (all && index < KT_CONDITION_LIMIT) {
        all->items[index].type = node->conditional.type;
        all->items[index].bodies = node->conditional.size;
    }
    pthread_mutex_unlock(&lock);
}

struct kt_conditions kt_conditions_of(CUgraph graph)
{
    pthread_mutex_lock(&lock);
    const struct kt_conditions *all = kt_map_get(&by_graph, (uintptr_t)graph, 0);
    bool are_known = all && all->count <= KT_CONDITION_LIMIT;
    for (size_t i = 0; are_known && i < all->count; i++)
        are_known = all->items[i].bodies > 0;
    struct kt_conditions result = are_known ? *all : (struct kt_conditions){ 0 };
    pthread_mutex_unlock(&lock);
    return result;
}

void kt_conditions_forget(CUgraph graph)
{
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_find(&by_graph, (uintptr_t)graph, 0);
    if (entry) {
        free(entry->pointer);
        kt_map_remove(&by_graph, entry);
    }
    pthread_mutex_unlock(&lock);
}

#define ADD_NODE(type)                                                                             \
    .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_add_node,                                          \
    KT_DETAILS(adding_call, .graph = KT_PARAM(type, hGraph), .node = KT_PARAM(type, nodeParams))

/* CUDA 13 renames cuGraphAddNode to its later version, but older programs still call it. */
#undef cuGraphAddNode

static const struct kt_hook hooks[] = {
    KT_HOOK(cuGraphConditionalHandleCreate, .flags = KT_HOOK_FOR_CAPTURES,
            .exit = exit_create_handle),
    KT_HOOK(cuGraphAddNode, ADD_NODE(cuGraphAddNode_params)),
    KT_HOOK(cuGraphAddNode_v2, ADD_NODE(cuGraphAddNode_v2_params)),
    KT_NEWER_HOOK(cuGraphAddNode_v3, ADD_NODE(cuGraphAddNode_v2_params)),
};
KT_HOOK_TABLE(kt_condition_hooks, hooks);
