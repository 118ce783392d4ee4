/* The branches of a graph run on different streams, because a kernel in one may spin until a kernel
 * in another has run. Those streams are called lanes here. Lane 0 is the application's own stream.
 */
#include "tracer/graphs/stepper.h"

#include <pthread.h>
#include <stdlib.h>

#include "tracer/capture/shutdown.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/graphs/can_step.h"
#include "tracer/graphs/node_types.h"
#include "tracer/modes/modes.h"
#include "tracer/modes/open_recording.h"
#include "tracer/modes/overlaps.h"
#include "tracer/registry/streams.h"

#define LANES (KT_SIDE_STREAMS + 1)

struct walk {
    const struct kt_context *context;
    CUstream lanes[LANES];
    const struct kt_node *tails[LANES]; /* the last node in each lane */
    size_t last_new_lane;
    const struct kt_selected_nodes *selected;
    size_t next_selected;
    struct kt_error *err;
};

/* The lane in which a node ran, and an event that is recorded after it. */
struct progress {
    size_t lane;
    CUevent done;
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

void kt_stepper_prepare(CUcontext handle)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct kt_context *context = kt_contexts_find(handle);
    /* A failure is reported only when a node is selected, by kt_graph_obstacle(). */
    struct kt_error ignored;
    pthread_mutex_lock(&lock);
    if (context && context->ready && !context->tried_empty_graph) {
        context->tried_empty_graph = true;
        CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
        make_empty_graph(context, &ignored);
        trial_graph = NULL;
        kt_stream_capture_restore_mode(mode);
    }
    pthread_mutex_unlock(&lock);
}

static int run_graph(struct walk *w, const struct kt_graph *graph, size_t home);

static int run_node(struct walk *w, struct kt_node *node, size_t lane)
{
    const struct kt_node_type *type = kt_node_type_of(node);
    struct kt_node_step step = { .node = node, .stream = w->lanes[lane], .context = w->context };
    if (node->disabled)
        return 0;
    if (type->has_child)
        return run_graph(w, node->child, lane);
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

static int record_progress(struct walk *w, struct progress *progress, size_t lane)
{
    progress->lane = lane;
    if (KT_CU(w->err, cuEventCreate, &progress->done, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    return KT_CU(w->err, cuEventRecord, progress->done, w->lanes[lane]);
}

static int wait_for(struct walk *w, size_t lane, const struct progress *earlier)
{
    return lane == earlier->lane
               ? 0
               : KT_CU(w->err, cuStreamWaitEvent, w->lanes[lane], earlier->done, 0);
}

/* `progress` has an item for each node, and then one for the graph's start. The graph starts and
 * ends in the lane `home`. */
static int run_nodes(struct walk *w, const struct kt_graph *graph, size_t home,
                     struct progress *progress)
{
    if (record_progress(w, &progress[graph->count], home) < 0)
        return -1;
    for (size_t i = 0; i < graph->count; i++) {
        struct kt_node *node = graph->order[i];
        size_t lane = i ? choose_lane(w, node) : home;
        if (!node->dependency_count && wait_for(w, lane, &progress[graph->count]) < 0)
            return -1;
        for (size_t d = 0; d < node->dependency_count; d++)
            if (wait_for(w, lane, &progress[node->dependencies[d] - graph->nodes]) < 0)
                return -1;
        if (run_node(w, node, lane) < 0 ||
            record_progress(w, &progress[node - graph->nodes], lane) < 0)
            return -1;
        w->tails[lane] = node;
    }
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i].is_sink && wait_for(w, home, &progress[i]) < 0)
            return -1;
    return 0;
}

static int run_graph(struct walk *w, const struct kt_graph *graph, size_t home)
{
    struct progress *progress = calloc(graph->count + 1, sizeof(*progress));
    if (!progress)
        return kt_no_memory(w->err);
    int status = run_nodes(w, graph, home, progress);
    for (size_t i = 0; i <= graph->count; i++)
        if (progress[i].done)
            kt_cu.cuEventDestroy(progress[i].done);
    free(progress);
    return status;
}

static void refuse(const struct kt_selected_nodes *selected, const char *reason)
{
    KT_EACH (item, *selected) {
        struct kt_launch launch = kt_node_launch(item->node, NULL);
        launch.id = item->id;
        launch.is_passenger = item->is_passenger;
        kt_modes_refuse_launch(&launch, reason);
    }
    if (!selected->count)
        kt_record_refuse("the launch of a graph", reason);
}

static void report_overlaps(const struct kt_graph *graph, const struct kt_selected_nodes *selected)
{
    KT_EACH (item, *selected) {
        if (graph->has_branches && !kt_tracer.is_recording)
            kt_overlaps_report(KT_OVERLAP_BRANCHES, item->id);
        if (graph->has_programmatic_edges)
            kt_overlaps_report(KT_OVERLAP_PROGRAMMATIC, item->id);
    }
}

void kt_stepper_enter(struct kt_api_call *call, struct kt_executable *executable,
                      const struct kt_selected_nodes *selected)
{
    CUstream stream = kt_call_own_stream(call);
    bool is_wanted = selected->count || kt_tracer.is_recording;
    const struct kt_context *context = is_wanted ? kt_contexts_find(call->context) : NULL;
    const char *obstacle = NULL;
    if (is_wanted)
        obstacle = kt_shutdown_bars_captures() ? "the program was already exiting"
                                               : kt_graph_obstacle(executable, context, stream);
    bool step = context && !obstacle;
    struct kt_error err;
    if (obstacle)
        refuse(selected, obstacle);
    if (executable->last_launch && (step || executable->last_was_stepped))
        kt_cu.cuStreamWaitEvent(stream, executable->last_launch, 0);
    executable->last_was_stepped = step;
    if (!step)
        return;
    report_overlaps(executable->graph, selected);
    struct walk walk = {
        .context = context, .lanes = { stream }, .selected = selected, .err = &err
    };
    for (size_t i = 0; i < KT_SIDE_STREAMS; i++)
        walk.lanes[i + 1] = context->side_streams[i];
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    int status = run_graph(&walk, executable->graph, 0);
    /* If stepping failed because of a fault, the application's launch fails by itself. After any
     * other failure it is given no graph at all, so that it does not seem to have succeeded. */
    bool broken = status < 0 && kt_contexts_fault(context) == CUDA_SUCCESS;
    kt_stream_capture_restore_mode(mode);
    substitute(call->parameters, broken ? NULL : context->empty_graph);
    if (broken)
        kt_warn("a graph launch fails because ktrace could not run it node by node: %s",
                err.message);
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
