#include "tools/analysis/pending_launches.h"

#include <stdlib.h>

#include "tools/analysis/cuda_errors.h"

#define PROGRESS_LIMIT (1u << 18)
#define QUEUE_LIMIT 4096

/* What is known of a stream or a context. */
struct progress {
    /* The latest call that shows the launches before it to have finished. */
    uint64_t after_launch, time;
    uint32_t thread;
};

static void forget(struct kt_map *map)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(map, e));)
        free(e->pointer);
    kt_map_clear(map);
}

static struct progress *progress_of(struct kt_map *map, uint32_t context, uint32_t stream)
{
    /* Forgetting can only add suspects. */
    if (map->count >= PROGRESS_LIMIT)
        forget(map);
    struct kt_map_entry *entry = kt_map_put(map, context, stream);
    if (entry && !entry->pointer)
        entry->pointer = calloc(1, sizeof(struct progress));
    return entry ? entry->pointer : NULL;
}

static void advance(struct progress *progress, const struct kt_call *call, uint64_t after_launch)
{
    if (after_launch < progress->after_launch)
        return;
    progress->after_launch = after_launch;
    progress->time = call->call_start;
    progress->thread = call->thread;
}

static bool has_passed(const struct progress *progress, const struct kt_launch_row *launch)
{
    /* Ids are given at a call's entry, so another thread's launch may not have been queued yet. */
    const struct kt_call *call = &launch->call;
    return progress && launch->id <= progress->after_launch && call->call_end &&
           (call->thread == progress->thread || call->call_end <= progress->time);
}

static void keep_first_failure(struct kt_call *first, const struct kt_call *call)
{
    if (!first->status || call->call_end < first->call_end)
        *first = *call;
}

static struct progress *note_call(struct kt_pending_launches *b, const struct kt_call *call,
                                  uint64_t after_launch)
{
    enum kt_severity severity = kt_status_severity(call->status);
    if (severity != KT_BENIGN)
        keep_first_failure(&b->failure, call);
    if (severity == KT_FAULT)
        keep_first_failure(&b->fault, call);
    if (call->call_start && !call->call_end &&
        (!b->blocked.call_start || call->call_start < b->blocked.call_start))
        b->blocked = *call;
    struct progress *stream = progress_of(&b->streams, call->context, call->stream);
    /* The nodes of a graph finish in any order. */
    if (stream && call->gpu_end && !call->graph_node)
        advance(stream, call, after_launch);
    return stream;
}

static int note_event(struct kt_pending_launches *b, const struct kt_trace *trace,
                      const struct kt_event_row *event, struct kt_error *err)
{
    const struct kt_call *call = &event->call;
    struct progress *progress = note_call(b, call, event->after_launch);
    if (!progress)
        return kt_no_memory(err);
    if (call->status || !call->call_end ||
        (event->kind != KT_EVENT_SYNC && (event->kind != KT_EVENT_COPY || !event->bytes)))
        return 0;
    const char *name = kt_trace_call_name(trace, call->call);
    if (kt_starts_with(name, "cuCtxSynchronize"))
        progress = progress_of(&b->contexts, call->context, 0);
    else if (!kt_starts_with(name, "cuStreamSynchronize") &&
             !kt_starts_with(name, "cuMemcpyDtoH_v2"))
        return 0;
    if (!progress)
        return kt_no_memory(err);
    advance(progress, call, event->after_launch);
    return 0;
}

int kt_pending_launches_note_capture(struct kt_pending_launches *b,
                                     const struct kt_launch_row *launch, bool whole_context,
                                     struct kt_error *err)
{
    const struct kt_call *call = &launch->call;
    /* The nodes of a graph are captured on streams of ktrace's own. */
    if (!whole_context && call->graph_node)
        return 0;
    struct progress *progress = whole_context
                                    ? progress_of(&b->contexts, call->context, 0)
                                    : progress_of(&b->streams, call->context, call->stream);
    if (!progress)
        return kt_no_memory(err);
    advance(progress, call, launch->id - 1);
    return 0;
}

bool kt_pending_launches_holds(const struct kt_pending_launches *b,
                               const struct kt_launch_row *launch)
{
    const struct kt_call *call = &launch->call;
    if (call->gpu_end || !launch->id)
        return false;
    /* Under CUDA_LAUNCH_BLOCKING, a launch reports its own fault. */
    if (call->status)
        return b->fault.status && call->correlation == b->fault.correlation &&
               (!b->guilty || launch->id == b->guilty);
    return !has_passed(kt_map_get(&b->streams, call->context, call->stream), launch) &&
           !has_passed(kt_map_get(&b->contexts, call->context, 0), launch);
}

/* A pass over the launches in order. */
struct sweep {
    struct kt_trace *trace;
    struct kt_map places; /* of streams among the queues */
    uint64_t row, event_row;
    uint64_t last_end; /* of the work before those rows */
};

/* Earlier work on any stream can hold a launch back: the launch may wait for it, and CUPTI reports
 * times in the order of the calls. */
static int begin_queue(struct kt_pending_launches *b, struct sweep *sweep,
                       const struct kt_launch_row *launch, struct kt_error *err)
{
    for (; sweep->event_row < kt_trace_event_count(sweep->trace); sweep->event_row++) {
        const struct kt_event_row *event = kt_trace_event(sweep->trace, sweep->event_row, err);
        if (!event)
            return -1;
        if (event->after_launch >= launch->id)
            break;
        sweep->last_end = kt_max(sweep->last_end, event->call.gpu_end);
    }
    const struct kt_call *call = &launch->call;
    struct kt_queue *queue = KT_PUSH(b->queues);
    if (!queue)
        return kt_no_memory(err);
    *queue = (struct kt_queue){ .context = call->context,
                                .stream = call->stream,
                                .device = call->device,
                                .first_row = sweep->row,
                                .since = kt_max(call->call_start, sweep->last_end) };
    return 0;
}

static int enqueue(struct kt_pending_launches *b, struct sweep *sweep,
                   const struct kt_launch_row *launch, struct kt_error *err)
{
    const struct kt_call *call = &launch->call;
    b->count++;
    struct kt_map_entry *place = kt_map_find(&sweep->places, call->context, call->stream);
    if (!place && b->queues.count == QUEUE_LIMIT)
        return 0;
    if (!place) {
        if (!(place = kt_map_put(&sweep->places, call->context, call->stream)))
            return kt_no_memory(err);
        place->number = b->queues.count;
        if (begin_queue(b, sweep, launch, err) < 0)
            return -1;
    }
    b->queues.items[place->number].count++;
    b->queues.items[place->number].last_row = sweep->row;
    return 0;
}

static int fill_queues(struct kt_pending_launches *b, struct sweep *sweep, struct kt_error *err)
{
    for (; sweep->row < kt_trace_launch_count(sweep->trace); sweep->row++) {
        const struct kt_launch_row *launch = kt_trace_launch(sweep->trace, sweep->row, err);
        if (!launch || (kt_pending_launches_holds(b, launch) && enqueue(b, sweep, launch, err) < 0))
            return -1;
        sweep->last_end = kt_max(sweep->last_end, launch->call.gpu_end);
    }
    return 0;
}

int kt_pending_launches_read(struct kt_pending_launches *b, struct kt_trace *trace,
                             struct kt_error *err)
{
    struct sweep sweep = { .trace = trace };
    for (uint64_t row = 0; row < kt_trace_event_count(trace); row++) {
        const struct kt_event_row *event = kt_trace_event(trace, row, err);
        if (!event || note_event(b, trace, event, err) < 0)
            return -1;
    }
    for (uint64_t row = 0; row < kt_trace_launch_count(trace); row++) {
        const struct kt_launch_row *launch = kt_trace_launch(trace, row, err);
        if (!launch)
            return -1;
        if (!note_call(b, &launch->call, launch->id))
            return kt_no_memory(err);
        /* The sweep can start at the first launch without times. */
        if (launch->call.gpu_end && sweep.row == row) {
            sweep.row++;
            sweep.last_end = kt_max(sweep.last_end, launch->call.gpu_end);
        }
    }
    int status = fill_queues(b, &sweep, err);
    kt_map_clear(&sweep.places);
    return status;
}

int kt_pending_launches_next(const struct kt_pending_launches *b, struct kt_trace *trace,
                             const struct kt_queue *queue, uint64_t *row,
                             struct kt_launch_row *launch, struct kt_error *err)
{
    while (*row <= queue->last_row) {
        const struct kt_launch_row *next = kt_trace_launch(trace, (*row)++, err);
        if (!next)
            return -1;
        if (next->call.context == queue->context && next->call.stream == queue->stream &&
            kt_pending_launches_holds(b, next)) {
            *launch = *next;
            return 1;
        }
    }
    return 0;
}

void kt_pending_launches_clear(struct kt_pending_launches *b)
{
    forget(&b->streams);
    forget(&b->contexts);
    free(b->queues.items);
    *b = (struct kt_pending_launches){ 0 };
}
