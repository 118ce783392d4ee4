/* A graph's launch, as a row for each node that does something. */
#include <stdlib.h>

#include "tracer/capture/capture_session.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/graphs/stepper.h"
#include "tracer/registry/allocations.h"
#include "tracer/trace/transfers.h"

struct recording {
    struct kt_api_call *call;
    KT_ARRAY(struct kt_choice) choices;
};

static void record_kernel(struct recording *r, struct kt_node *node)
{
    struct kt_launch launch = kt_node_launch(node, NULL);
    launch.graph_node = r->call->row.graph_node;
    bool selected = kt_launch_record(r->call, &launch);
    struct kt_choice *choice = selected ? KT_PUSH(r->choices) : NULL;
    if (choice)
        *choice = (struct kt_choice){ node, launch.id, launch.nth, launch.graph_node };
}

/* What a graph allocates and does not free, later launches can reach. */
static struct kt_event_row follow_memory(const struct kt_node_work *work)
{
    struct kt_allocation allocation = { .address = work->memory.address,
                                        .size = work->memory.size,
                                        .memory = KT_MEMORY_GRAPH };
    bool allocates = work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    if (allocates)
        kt_allocations_add(&allocation);
    else
        kt_allocations_remove(allocation.address, &allocation);
    return (struct kt_event_row){ .kind = allocates ? KT_EVENT_ALLOC : KT_EVENT_FREE,
                                  .memory = KT_MEMORY_GRAPH,
                                  .address = allocation.address,
                                  .bytes = allocation.size };
}

static bool record_node(struct kt_node *node, void *opaque)
{
    struct recording *r = opaque;
    const struct kt_node_work *work = &node->work;
    struct kt_event_row event;
    r->call->row.graph_node++;
    switch (node->disabled ? CU_GRAPH_NODE_TYPE_EMPTY : work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        record_kernel(r, node);
        return true;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        event = kt_transfer_row(&work->copy);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        event = (struct kt_event_row){ .kind = KT_EVENT_MEMSET,
                                       .address = work->set.dst,
                                       .value = work->set.value,
                                       .bytes = work->set.width * work->set.height *
                                                work->set.elementSize };
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        event = follow_memory(work);
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
        event = (struct kt_event_row){ .kind = KT_EVENT_HOST_FUNCTION };
        break;
    default:
        return true;
    }
    kt_call_put_event(r->call, &event);
    return true;
}

static void enter_launch(struct kt_api_call *call)
{
    CUgraphExec handle = kt_call_pointer(call, call->hook->object);
    struct kt_executable *executable = kt_executables_find(handle);
    struct recording recording = { .call = call };
    if (!kt_call_begin_work(call, kt_call_own_stream(call)))
        return;
    kt_link_lock(); /* throughout, so that a graph's rows and ids are consecutive */
    kt_call_put_event(
        call, &(struct kt_event_row){ .kind = KT_EVENT_GRAPH_LAUNCH, .value = (uintptr_t)handle });
    if (executable)
        kt_graph_each(executable->graph, record_node, &recording);
    else
        kt_link_count_dropped(1); /* at the least */
    kt_link_unlock();
    if (executable && kt_tracer.prepared) {
        call->state = executable;
        kt_stepper_enter(call, executable, recording.choices.items, recording.choices.count);
    }
    free(recording.choices.items);
}

static void exit_launch(struct kt_api_call *call)
{
    if (call->state && call->result == CUDA_SUCCESS)
        kt_stepper_exit(call, call->state);
}

static const struct kt_hook hooks[] = {
    KT_HOOKS(cuGraphLaunch, _ptsz, KT_HOOK_GATED, .enter = enter_launch, .exit = exit_launch,
             .nested = kt_stepper_see_own_launch, .object = KT_PARAM(cuGraphLaunch_params, hGraph),
             .stream = KT_PARAM(cuGraphLaunch_params, hStream)),
};
KT_HOOK_TABLE(kt_graph_launch_hooks, hooks);
