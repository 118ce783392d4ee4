#include "tracer/graphs/launches.h"

#include <stdlib.h>

#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/unwatched.h"
#include "tracer/graphs/graph_copy.h"
#include "tracer/graphs/memory_lock.h"
#include "tracer/graphs/node_types.h"
#include "tracer/graphs/stepper.h"
#include "tracer/modes/modes.h"
#include "tracer/modes/open_recording.h"
#include "tracer/trace/calls.h"
#include "tracer/trace/stacks.h"

static void count_unseen_work(const char *reason)
{
    if (kt_tracer.prepared && kt_modes_is_watching())
        kt_unwatched_add_under_link_lock(kt_link_last_launch_id(), NULL, reason);
}

static bool trace_node(struct kt_node *node, void *opaque)
{
    struct kt_graph_trace *trace = opaque;
    const struct kt_node_type *type = kt_node_type_of(node);
    trace->call->row.graph_node++;
    if (type->trace && !node->disabled)
        type->trace(node, trace);
    if (node->work.type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        count_unseen_work("it is in the body of a graph's conditional node");
    return true;
}

static void enter_launch(struct kt_api_call *call)
{
    CUgraphExec handle = ((const cuGraphLaunch_params *)call->parameters)->hGraph;
    struct kt_executable *executable = kt_executables_find(handle);
    struct kt_graph_trace trace = { .call = call };
    if (!kt_call_begin_work(call, kt_call_own_stream(call)))
        return;
    if (kt_tracer.locates_launches)
        kt_stacks_locate_launch(call, &trace.caller);
    /* The lock is held throughout, so that a graph's rows and launch numbers are consecutive. */
    kt_link_lock();
    kt_call_put_event(
        call, &(struct kt_event_row){ .kind = KT_EVENT_GRAPH_LAUNCH, .value = (uintptr_t)handle });
    if (executable) {
        kt_graph_each(executable->graph, trace_node, &trace);
    } else {
        kt_link_count_dropped(1); /* The true number is unknown. */
        count_unseen_work("it is in a graph that ktrace could not read");
    }
    kt_link_unlock();
    if (executable && kt_tracer.prepared) {
        call->state = executable;
        kt_stepper_enter(call, executable, &trace.selected);
    } else {
        kt_graph_memory_share(call);
        if (kt_tracer.is_recording)
            kt_record_refuse("the launch of a graph", "ktrace could not read the graph");
    }
    free(trace.selected.items);
}

static void exit_launch(struct kt_api_call *call)
{
    kt_graph_memory_unlock(call);
    if (call->state && call->result == CUDA_SUCCESS)
        kt_stepper_exit(call, call->state);
}

static const struct kt_hook hooks[] = {
    KT_HOOKS(cuGraphLaunch, _ptsz, KT_HOOK_GATED, .enter = enter_launch, .exit = exit_launch,
             .nested = kt_stepper_see_own_launch,
             .stream = KT_PARAM(cuGraphLaunch_params, hStream)),
};
KT_HOOK_TABLE(kt_graph_launch_hooks, hooks);
