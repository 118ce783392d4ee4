/* The branches of a graph run on different streams, because a kernel in one may spin until a kernel
 * in another has run. Those streams are called lanes here. Lane 0 is the application's own stream.
 */
#include "tracer/graphs/stepper.h"

#include <pthread.h>
#include <stdlib.h>

#include "tracer/capture/recording.h"
#include "tracer/capture/shutdown.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/graphs/branches.h"
#include "tracer/graphs/can_step.h"
#include "tracer/graphs/driver_turn.h"
#include "tracer/graphs/graph_copy.h"
#include "tracer/graphs/memory_lock.h"
#include "tracer/graphs/node_launch.h"
#include "tracer/graphs/node_types.h"
#include "tracer/modes/modes.h"
#include "tracer/modes/open_recording.h"
#include "tracer/modes/overlaps.h"
#include "tracer/registry/streams.h"

#define LANES (KT_SIDE_STREAMS + 1)

struct walk {
    const struct kt_context *context;
    struct kt_executable *executable;
    enum kt_turn turn; /* of the nodes that are being run */
    CUstream lanes[LANES];
    const struct kt_node *tails[LANES]; /* the last node in each lane */
    size_t last_new_lane;
    struct kt_branches branches;
    const struct kt_selected_nodes *selected;
    size_t next_selected;
    struct kt_error *err;
};

/* Where a node runs, and where a recording says that it does. */
struct place {
    size_t lane;
    uint32_t branch;
};

/* The lane in which a node ran, and an event that is recorded after it. */
struct progress {
    size_t lane;
    struct kt_branch_mark mark;
    CUevent done;
    bool is_awaited; /* by a later node */
};

/* This is set only while make_empty_graph() tests substitute(). */
static _Thread_local CUgraphExec trial_graph;

/* Changes which graph a cuGraphLaunch() launches. This works because the driver reads a call's
 * parameters only after the callback. NVIDIA does not document that, so make_empty_graph() tests it
 * in each context, with a launch of NULL that can succeed only by substitution. */
static void substitute(const void *parameters, CUgraphExec graph)
{
    ((cuGraphLaunch_params *)parameters)->hGraph = graph;
}

void kt_stepper_see_own_launch(const void *parameters)
{
    if (trial_graph)
        substitute(parameters, trial_graph);
}

static int make_empty_graph(struct kt_context *context, struct kt_error *err)
{
    CUgraph graph;
    if (KT_CU(err, cuGraphCreate, &graph, 0) < 0 ||
        KT_CU(err, cuGraphInstantiateWithFlags, &trial_graph, graph, 0) < 0 ||
        KT_CU(err, cuGraphDestroy, graph) < 0 ||
        KT_CU(err, cuGraphLaunch, NULL, context->side_streams[0]) < 0)
        return -1;
    context->empty_graph = trial_graph;
    return 0;
}

static void prepare_driver_turn(struct kt_context *context, struct kt_executable *executable,
                                CUgraph source, struct kt_error *err)
{
    if (!context->tried_node_kernel)
        kt_node_kernel_load(context, err);
    context->tried_node_kernel = true;
    if (!context->node_kernel)
        return;
    struct kt_conditions conditions = kt_conditions_of(source);
    executable->relay = kt_relay_new(&conditions, context);
    kt_executable_keep_source(executable, source);
}

void kt_stepper_prepare(CUcontext handle, struct kt_executable *executable, CUgraph source)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct kt_context *context = kt_contexts_find(handle);
    /* A failure is reported only when a node is selected, by kt_graph_obstacle(). */
    struct kt_error ignored;
    if (!context || !context->ready)
        return;
    pthread_mutex_lock(&lock);
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    if (!context->tried_empty_graph)
        make_empty_graph(context, &ignored);
    context->tried_empty_graph = true;
    trial_graph = NULL;
    if (context->empty_graph && kt_graph_needs_driver(executable->graph))
        prepare_driver_turn(context, executable, source, &ignored);
    kt_stream_capture_restore_mode(mode);
    pthread_mutex_unlock(&lock);
}

static int run_graph(struct walk *w, const struct kt_graph *graph, struct place home);

static int run_node(struct walk *w, struct kt_node *node, struct place place)
{
    const struct kt_node_type *type = kt_node_type_of(node);
    struct kt_node_step step = { .node = node,
                                 .stream = w->lanes[place.lane],
                                 .context = w->context,
                                 .graph = w->executable->graph,
                                 .relay =
                                     node->turn == KT_TURN_HEAD ? w->executable->relay : NULL };
    if (node->disabled)
        return 0;
    if (type->has_child)
        return run_graph(w, node->child, place);
    while (w->next_selected < w->selected->count &&
           w->selected->items[w->next_selected].node->turn != w->turn)
        w->next_selected++;
    if (w->next_selected < w->selected->count && w->selected->items[w->next_selected].node == node)
        step.selected = &w->selected->items[w->next_selected++];
    return type->run ? type->run(&step, w->err) : 0;
}

/* A node runs in the lane of a dependency that is still the last node there. Otherwise it starts a
 * branch in the next side stream. */
static size_t choose_lane(struct walk *w, const struct kt_node *node)
{
    for (size_t d = 0; d < node->dependency_count; d++)
        for (size_t lane = 0; lane < LANES; lane++)
            if (w->tails[lane] == node->dependencies[d])
                return lane;
    kt_streams_note_several();
    w->last_new_lane = w->last_new_lane % KT_SIDE_STREAMS + 1;
    return w->last_new_lane;
}

/* Returns the end of the dependency whose branch a node continues, or NULL. */
static struct kt_branch_mark *choose_mark(const struct kt_graph *graph, const struct kt_node *node,
                                          struct progress *progress)
{
    struct kt_branch_mark *chosen = NULL;
    for (size_t d = 0; d < node->dependency_count; d++) {
        struct kt_branch_mark *mark = &progress[node->dependencies[d] - graph->nodes].mark;
        if (mark->is_last && (!chosen || node->dependencies[d] == node->primary))
            chosen = mark;
    }
    return chosen;
}

static int record_progress(struct walk *w, struct progress *progress, size_t lane)
{
    progress->lane = lane;
    if (KT_CU(w->err, cuEventCreate, &progress->done, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    return KT_CU(w->err, cuEventRecord, progress->done, w->lanes[lane]);
}

static int mark_progress(struct walk *w, struct progress *progress, struct place place)
{
    progress->mark = kt_branches_mark(&w->branches, place.branch);
    return record_progress(w, progress, place.lane);
}

static int wait_for(struct walk *w, struct place place, const struct progress *earlier)
{
    size_t lane = place.lane;
    kt_branches_wait(&w->branches, place.branch, &earlier->mark);
    return lane == earlier->lane
               ? 0
               : KT_CU(w->err, cuStreamWaitEvent, w->lanes[lane], earlier->done, 0);
}

/* `progress` has an item for each node, and then one for the graph's start. The nodes of earlier
 * turns come before that start. */
static int await_dependencies(struct walk *w, const struct kt_graph *graph,
                              const struct kt_node *node, struct place place,
                              struct progress *progress)
{
    bool has_any = false;
    for (size_t d = 0; d < node->dependency_count; d++) {
        struct progress *earlier = &progress[node->dependencies[d] - graph->nodes];
        if (!earlier->done)
            continue;
        if (wait_for(w, place, earlier) < 0)
            return -1;
        has_any = earlier->is_awaited = true;
    }
    return has_any ? 0 : wait_for(w, place, &progress[graph->count]);
}

/* Runs the nodes whose turn it is. They start and end at `home`. */
static int run_nodes(struct walk *w, const struct kt_graph *graph, struct place home,
                     struct progress *progress)
{
    if (mark_progress(w, &progress[graph->count], home) < 0)
        return -1;
    for (size_t i = 0, count = 0; i < graph->count; i++) {
        struct kt_node *node = graph->order[i];
        if (node->turn != w->turn)
            continue;
        struct kt_branch_mark *before = choose_mark(graph, node, progress);
        struct place place = home;
        if (count++)
            place =
                (struct place){ choose_lane(w, node), kt_branches_continue(&w->branches, before) };
        kt_this_thread()->node = (struct kt_running_node){
            .since = node->work.type == CU_GRAPH_NODE_TYPE_KERNEL ? node->work.kernel.since : 0,
            .branch = place.branch,
            .starts_early = node->primary && before == &progress[node->primary - graph->nodes].mark,
        };
        if (await_dependencies(w, graph, node, place, progress) < 0 ||
            run_node(w, node, place) < 0 ||
            mark_progress(w, &progress[node - graph->nodes], place) < 0)
            return -1;
        w->tails[place.lane] = node;
    }
    for (size_t i = 0; i < graph->count; i++)
        if (progress[i].done && !progress[i].is_awaited && wait_for(w, home, &progress[i]) < 0)
            return -1;
    return 0;
}

static int run_graph(struct walk *w, const struct kt_graph *graph, struct place home)
{
    struct progress *progress = calloc(graph->count + 1, sizeof(*progress));
    if (!progress)
        return kt_no_memory(w->err);
    int status = run_nodes(w, graph, home, progress);
    for (size_t i = 0; i <= graph->count; i++)
        if (progress[i].done)
            kt_cu.cuEventDestroy(progress[i].done);
    free(progress);
    kt_this_thread()->node = (struct kt_running_node){ 0 };
    return status;
}

static void refuse_node(const struct kt_selected_node *item, const char *reason)
{
    struct kt_launch launch = kt_node_launch(item->node, NULL);
    launch.id = item->id;
    launch.is_passenger = item->is_passenger;
    kt_modes_refuse_launch(&launch, reason);
}

static void refuse(const struct kt_selected_nodes *selected, const char *reason)
{
    KT_EACH (item, *selected)
        refuse_node(item, reason);
    if (!selected->count)
        kt_record_refuse("the launch of a graph", reason);
}

static int run_turn(struct walk *w, enum kt_turn turn)
{
    w->turn = turn;
    w->next_selected = 0;
    return run_graph(w, w->executable->graph, (struct place){ 0 });
}

/* Keeps the list of allocations in step, and notes whether the driver has other work. */
static bool follow_driver(struct kt_node *node, void *has_work)
{
    const struct kt_node_type *type = kt_node_type_of(node);
    if (node->turn != KT_TURN_DRIVER)
        return true;
    if (type->in_driver != KT_NODE_DOES_NO_WORK)
        *(bool *)has_work = true;
    else if (type->run)
        type->run(&(struct kt_node_step){ .node = node }, &(struct kt_error){ 0 });
    return true;
}

static int run_driver_turn(struct walk *w)
{
    bool has_work = false;
    KT_EACH (item, *w->selected)
        if (item->node->turn == KT_TURN_DRIVER)
            refuse_node(item, "it lies in the part of its graph that only the driver can run, "
                              "with the conditional nodes, host functions and events");
    kt_graph_each(w->executable->graph, follow_driver, &has_work);
    if (has_work && kt_tracer.is_recording)
        kt_record_refuse("a part of a graph", "only the driver can run its conditional nodes, or "
                                              "its host functions and events beside memory nodes");
    return KT_CU(w->err, cuGraphLaunch, w->executable->handle, w->lanes[0]);
}

/* The driver maps a graph's memory in the order of the stream, and a recording reads it out of that
 * order. */
static int await_mapping(struct walk *w)
{
    struct progress mapped = { 0 };
    int status = record_progress(w, &mapped, 0);
    kt_recording_note_wait("map the memory that a graph allocates");
    if (status == 0 && kt_driver_await(mapped.done, kt_tracer.options.wait) != CUDA_SUCCESS)
        kt_record_refuse(
            "the launch of a graph",
            "earlier work on its stream had failed, or was still running after --wait");
    if (mapped.done)
        kt_cu.cuEventDestroy(mapped.done);
    return status;
}

static int run_turns(struct walk *w)
{
    const struct kt_graph *graph = w->executable->graph;
    if (!kt_graph_needs_driver(graph))
        return run_turn(w, KT_TURN_BEFORE);
    if (run_turn(w, KT_TURN_BEFORE) < 0 || run_turn(w, KT_TURN_HEAD) < 0 ||
        run_driver_turn(w) < 0 ||
        (graph->has_memory_nodes && kt_tracer.is_recording && await_mapping(w) < 0) ||
        run_turn(w, KT_TURN_AFTER) < 0)
        return -1;
    return graph->has_memory_nodes ? kt_graph_memory_protect(w->context, w->lanes[0], w->err) : 0;
}

static void report_overlaps(const struct kt_graph *graph, const struct kt_selected_nodes *selected)
{
    KT_EACH (item, *selected) {
        if (graph->has_branches && !kt_tracer.is_recording)
            kt_overlaps_report(KT_OVERLAP_BRANCHES, item->id);
        if (graph->has_programmatic_edges && !kt_tracer.options.check)
            kt_overlaps_report(KT_OVERLAP_PROGRAMMATIC, item->id);
    }
}

static void step_graph(struct kt_api_call *call, struct kt_executable *executable,
                       const struct kt_selected_nodes *selected, const struct kt_context *context)
{
    struct kt_error err;
    struct walk walk = { .context = context,
                         .executable = executable,
                         .lanes = { kt_call_own_stream(call) },
                         .branches = kt_branches_begin(executable, call->row.stream),
                         .selected = selected,
                         .err = &err };
    for (size_t i = 0; i < KT_SIDE_STREAMS; i++)
        walk.lanes[i + 1] = context->side_streams[i];
    report_overlaps(executable->graph, selected);
    /* If stepping failed because of a fault, the application's launch fails by itself. After any
     * other failure it is given no graph at all, so that it does not seem to have succeeded. */
    bool broken = run_turns(&walk) < 0 && kt_contexts_fault(context) == CUDA_SUCCESS;
    substitute(call->parameters, broken ? NULL : context->empty_graph);
    if (broken)
        kt_warn("a graph launch fails because ktrace could not run it node by node: %s",
                err.message);
}

static const char *find_obstacle(struct kt_api_call *call, const struct kt_executable *executable,
                                 const struct kt_context *context)
{
    if (executable->graph->has_memory_nodes && !kt_graph_memory_exclude(call))
        return "other threads were still launching graphs with memory nodes after --wait";
    if (kt_shutdown_bars_captures())
        return "the program was already exiting";
    return kt_graph_obstacle(executable, context, kt_call_own_stream(call));
}

void kt_stepper_enter(struct kt_api_call *call, struct kt_executable *executable,
                      const struct kt_selected_nodes *selected)
{
    CUstream stream = kt_call_own_stream(call);
    bool is_wanted = selected->count || kt_tracer.is_recording;
    if (executable->last_launch && (is_wanted || executable->last_was_stepped))
        kt_cu.cuStreamWaitEvent(stream, executable->last_launch, 0);
    executable->last_was_stepped = false;
    if (!is_wanted) {
        if (executable->graph->has_memory_nodes)
            kt_graph_memory_share(call);
        return;
    }
    const struct kt_context *context = kt_contexts_find(call->context);
    const char *obstacle = find_obstacle(call, executable, context);
    bool has_driver_turn = !obstacle && kt_graph_needs_driver(executable->graph);
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    if (has_driver_turn)
        obstacle = kt_driver_turn_begin(executable, selected);
    executable->last_was_stepped = !obstacle;
    if (obstacle)
        refuse(selected, obstacle);
    else
        step_graph(call, executable, selected, context);
    if (has_driver_turn)
        kt_driver_turn_end(executable);
    kt_stream_capture_restore_mode(mode);
}

void kt_stepper_exit(struct kt_api_call *call, struct kt_executable *executable)
{
    if (!executable->last_launch) {
        executable->context = kt_contexts_find(call->context);
        if (!executable->context ||
            kt_cu.cuEventCreate(&executable->last_launch, CU_EVENT_DISABLE_TIMING))
            return;
    }
    kt_cu.cuEventRecord(executable->last_launch, kt_call_own_stream(call));
}

void kt_stepper_forget(struct kt_executable *executable)
{
    /* If the context is destroyed, so is the event. */
    if (!executable->context->handle)
        return;
    /* The driver keeps a graph's resources alive until its launches end, but it never saw a launch
     * that was made node by node. ktrace therefore waits for that launch itself. */
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    if (executable->last_was_stepped)
        kt_driver_await(executable->last_launch, kt_tracer.options.wait);
    kt_cu.cuEventDestroy(executable->last_launch);
    kt_stream_capture_restore_mode(mode);
}
