/* Branches of a graph go to different streams, because one may spin until another has run. */
#include "tracer/graphs/stepper.h"

#include <pthread.h>
#include <stdlib.h>

#include "tracer/capture/capture_session.h"
#include "tracer/core/state.h"
#include "tracer/graphs/can_step.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/streams.h"
#include "tracer/trace/transfers.h"

#define LANES (KT_SIDE_STREAMS + 1)

struct walk {
    CUstream lanes[LANES];
    const struct kt_node *tails[LANES]; /* the last node in each */
    size_t last_new_lane;
    const struct kt_choice *choices, *choices_end;
    struct kt_error *err;
};

struct progress {
    size_t lane;
    CUevent done;
};

static _Thread_local CUgraphExec trial_graph;

/* Not documented, and so tried before it is relied on: the driver reads a call's parameters after
 * the callback has had them. */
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
    for (size_t i = 0; i < KT_SIDE_STREAMS; i++)
        if (KT_CU(err, cuStreamCreate, &context->side_streams[i], CU_STREAM_NON_BLOCKING) < 0)
            return -1;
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
    struct kt_error ignored; /* a selected node will say that there is no empty graph */
    pthread_mutex_lock(&lock);
    if (context && !context->side_streams[0]) {
        CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
        make_empty_graph(context, &ignored);
        trial_graph = NULL;
        kt_stream_capture_restore_mode(mode);
    }
    pthread_mutex_unlock(&lock);
}

static int run_kernel(struct walk *w, struct kt_node *node, CUstream stream)
{
    struct kt_launch launch = kt_node_launch(node, stream);
    struct kt_capture_session *session = NULL;
    if (w->choices < w->choices_end && w->choices->node == node) {
        launch.id = w->choices->id;
        launch.nth = w->choices->nth;
        launch.graph_node = w->choices++->graph_node;
        session = kt_capture_session_begin(&launch);
    }
    CUresult result =
        kt_cu.cuLaunchKernelEx(&launch.config, launch.handle, launch.parameters, NULL);
    if (session)
        kt_capture_session_end(session, result);
    return kt_driver_check(result, "launching a node", w->err);
}

static int run_copy(const CUDA_MEMCPY3D *copy, CUstream stream, struct kt_error *err)
{
    /* A plain copy may be wider than any pitch that a 3D copy accepts. */
    if (copy->Height > 1 || copy->Depth > 1 || copy->srcMemoryType == CU_MEMORYTYPE_ARRAY ||
        copy->dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return KT_CU(err, cuMemcpy3DAsync, copy, stream);
    struct kt_event_row row = kt_transfer_row(copy);
    return KT_CU(err, cuMemcpyAsync, row.address, row.source, copy->WidthInBytes, stream);
}

#define MEMSET(bits)                                                                               \
    (s->height > 1                                                                                 \
         ? KT_CU(err, cuMemsetD2D##bits##Async, s->dst, s->pitch, (uint##bits##_t)s->value,        \
                 s->width, s->height, stream)                                                      \
         : KT_CU(err, cuMemsetD##bits##Async, s->dst, (uint##bits##_t)s->value, s->width, stream))

static int run_memset(const CUDA_MEMSET_NODE_PARAMS *s, CUstream stream, struct kt_error *err)
{
    return s->elementSize == 1 ? MEMSET(8) : s->elementSize == 2 ? MEMSET(16) : MEMSET(32);
}

static int run_graph(struct walk *w, const struct kt_graph *graph, size_t home);

static int run_node(struct walk *w, struct kt_node *node, size_t lane)
{
    const struct kt_node_work *work = &node->work;
    CUstream stream = w->lanes[lane];
    switch (node->disabled ? CU_GRAPH_NODE_TYPE_EMPTY : work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return run_kernel(w, node, stream);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return run_copy(&work->copy, stream, w->err);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return run_memset(&work->set, stream, w->err);
    case CU_GRAPH_NODE_TYPE_HOST:
        return KT_CU(w->err, cuLaunchHostFunc, stream, work->host.fn, work->host.userData);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return KT_CU(w->err, cuStreamWaitEvent, stream, work->event, 0);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return KT_CU(w->err, cuEventRecord, work->event, stream);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return KT_CU(w->err, cuStreamBatchMemOp, stream, work->batch.count, work->batch.paramArray,
                     work->batch.flags);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return run_graph(w, node->child, lane);
    default:
        return 0;
    }
}

/* A node follows a dependency in its lane if nothing else has yet. */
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

static int mark(struct walk *w, struct progress *progress, size_t lane)
{
    progress->lane = lane;
    if (KT_CU(w->err, cuEventCreate, &progress->done, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    return KT_CU(w->err, cuEventRecord, progress->done, w->lanes[lane]);
}

static int follow(struct walk *w, size_t lane, const struct progress *earlier)
{
    return lane == earlier->lane
               ? 0
               : KT_CU(w->err, cuStreamWaitEvent, w->lanes[lane], earlier->done, 0);
}

/* `progress` has a place for each node, and then one for the graph's start. */
static int run_nodes(struct walk *w, const struct kt_graph *graph, size_t home,
                     struct progress *progress)
{
    if (mark(w, &progress[graph->count], home) < 0)
        return -1;
    for (size_t i = 0; i < graph->count; i++) {
        struct kt_node *node = graph->order[i];
        size_t lane = i ? choose_lane(w, node) : home;
        if (!node->dependency_count && follow(w, lane, &progress[graph->count]) < 0)
            return -1;
        for (size_t d = 0; d < node->dependency_count; d++)
            if (follow(w, lane, &progress[node->dependencies[d] - graph->nodes]) < 0)
                return -1;
        if (run_node(w, node, lane) < 0 || mark(w, &progress[node - graph->nodes], lane) < 0)
            return -1;
        w->tails[lane] = node;
    }
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i].is_sink && follow(w, home, &progress[i]) < 0)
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

static void refuse(const struct kt_choice *choices, size_t count, const char *reason)
{
    for (size_t i = 0; i < count; i++) {
        struct kt_launch launch = kt_node_launch(choices[i].node, NULL);
        launch.id = choices[i].id;
        kt_capture_session_refuse(&launch, reason);
    }
}

void kt_stepper_enter(struct kt_api_call *call, struct kt_executable *executable,
                      const struct kt_choice *choices, size_t count)
{
    CUstream stream = kt_call_own_stream(call);
    const struct kt_context *context = count ? kt_contexts_find(call->context) : NULL;
    const char *obstacle = count ? kt_graph_obstacle(executable, context, stream) : NULL;
    bool step = context && !obstacle;
    struct kt_error err;
    if (obstacle)
        refuse(choices, count, obstacle);
    if (executable->last_launch && (step || executable->last_was_stepped))
        kt_cu.cuStreamWaitEvent(stream, executable->last_launch, 0);
    executable->last_was_stepped = step;
    if (!step)
        return;
    struct walk walk = {
        .lanes = { stream }, .choices = choices, .choices_end = choices + count, .err = &err
    };
    for (size_t i = 0; i < KT_SIDE_STREAMS; i++)
        walk.lanes[i + 1] = context->side_streams[i];
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    int status = run_graph(&walk, executable->graph, 0);
    /* After a fault the launch fails by itself. Otherwise it must not pass for done. */
    CUresult health = status < 0 ? kt_cu.cuEventQuery(context->wait_event) : CUDA_SUCCESS;
    bool broken = status < 0 && (health == CUDA_SUCCESS || health == CUDA_ERROR_NOT_READY);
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
    if (!executable->context->handle)
        return; /* the event went with its context */
    /* The driver keeps what a graph owns until its launches end, but never saw this one. */
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    if (executable->last_was_stepped)
        kt_driver_await(executable->last_launch, kt_tracer.options.wait);
    kt_cu.cuEventDestroy(executable->last_launch);
    kt_stream_capture_restore_mode(mode);
}
