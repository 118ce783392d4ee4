#include "tools/analysis/pending_launches.h"

#include <stdlib.h>

#include "tools/analysis/cuda_errors.h"

#define PROGRESS_LIMIT (1u << 18)
#define STREAM_LIMIT 4096

/* How far a stream or a context is known to have come: the latest call that shows that the launches
 * before it have finished. */
struct progress {
    uint64_t after_launch, time;
    uint32_t thread;
};

static void clear_progress(struct kt_map *map)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(map, e));)
        free(e->pointer);
    kt_map_clear(map);
}

static struct progress *progress_of(struct kt_map *map, uint32_t context, uint32_t stream)
{
    /* Memory must stay bounded. Forgetting is safe: it can add suspects, but never clears one. */
    if (map->count >= PROGRESS_LIMIT)
        clear_progress(map);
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
    /* A launch gets its id when its call begins. One from another thread may therefore have a lower
     * id and yet not have been queued when the wait began, unless its call had returned by then. */
    const struct kt_call *call = &launch->call;
    return progress && launch->id <= progress->after_launch && call->call_end &&
           (call->thread == progress->thread || call->call_end <= progress->time);
}

static void keep_first_failure(struct kt_call *first, const struct kt_call *call)
{
    if (!first->status || call->call_end < first->call_end)
        *first = *call;
}

static struct progress *follow_call(struct kt_pending_launches *pending, const struct kt_call *call,
                                    uint64_t after_launch)
{
    enum kt_severity severity = kt_status_severity(call->status);
    if (severity != KT_BENIGN)
        keep_first_failure(&pending->failure, call);
    if (severity == KT_FAULT)
        keep_first_failure(&pending->fault, call);
    if (call->call_start && !call->call_end &&
        (!pending->blocked.call_start || call->call_start < pending->blocked.call_start))
        pending->blocked = *call;
    struct progress *stream = progress_of(&pending->stream_progress, call->context, call->stream);
    /* The nodes of a graph finish in any order, so the times of one do not clear the others. */
    if (stream && call->gpu_end && !call->graph_node)
        advance(stream, call, after_launch);
    return stream;
}

static int follow_event(struct kt_pending_launches *pending, const struct kt_trace *trace,
                        const struct kt_event_row *event, struct kt_error *err)
{
    const struct kt_call *call = &event->call;
    struct progress *progress = follow_call(pending, call, event->after_launch);
    if (!progress)
        return kt_no_memory(err);
    if (call->status || !call->call_end ||
        (event->kind != KT_EVENT_SYNC && (event->kind != KT_EVENT_COPY || !event->bytes)))
        return 0;
    const char *name = kt_trace_call_name(trace, call->call);
    if (kt_starts_with(name, "cuCtxSynchronize"))
        progress = progress_of(&pending->context_progress, call->context, 0);
    else if (!kt_starts_with(name, "cuStreamSynchronize") &&
             !kt_starts_with(name, "cuMemcpyDtoH_v2"))
        return 0;
    if (!progress)
        return kt_no_memory(err);
    advance(progress, call, event->after_launch);
    return 0;
}

int kt_pending_launches_add_capture_wait(struct kt_pending_launches *pending,
                                         const struct kt_launch_row *launch, bool whole_context,
                                         struct kt_error *err)
{
    const struct kt_call *call = &launch->call;
    /* The nodes of a graph are captured on ktrace's own streams, so that wait says nothing about
     * the application's stream. */
    if (!whole_context && call->graph_node)
        return 0;
    struct progress *progress =
        whole_context ? progress_of(&pending->context_progress, call->context, 0)
                      : progress_of(&pending->stream_progress, call->context, call->stream);
    if (!progress)
        return kt_no_memory(err);
    advance(progress, call, launch->id - 1);
    return 0;
}

bool kt_pending_launches_contains(const struct kt_pending_launches *pending,
                                  const struct kt_launch_row *launch)
{
    const struct kt_call *call = &launch->call;
    if (call->gpu_end || !launch->id)
        return false;
    /* Under CUDA_LAUNCH_BLOCKING, a launch reports its own fault. */
    if (call->status)
        return pending->fault.status && call->correlation == pending->fault.correlation &&
               (!pending->faulted_id || launch->id == pending->faulted_id);
    return !has_passed(kt_map_get(&pending->stream_progress, call->context, call->stream),
                       launch) &&
           !has_passed(kt_map_get(&pending->context_progress, call->context, 0), launch);
}

/* A pass over the launches in order. */
struct sweep {
    struct kt_trace *trace;
    struct kt_map stream_indexes; /* each stream's index in pending->streams */
    uint64_t row, event_row;
    uint64_t last_end; /* the latest GPU time of the work before those rows */
};

/* Earlier work on any stream can hold a launch back: the launch may wait for it, and CUPTI reports
 * times in the order of the calls. */
static int add_stream(struct kt_pending_launches *pending, struct sweep *sweep,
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
    struct kt_pending_stream *stream = KT_PUSH(pending->streams);
    if (!stream)
        return kt_no_memory(err);
    *stream = (struct kt_pending_stream){ .context = call->context,
                                          .stream = call->stream,
                                          .device = call->device,
                                          .first_row = sweep->row,
                                          .since = kt_max(call->call_start, sweep->last_end) };
    return 0;
}

static int add_launch(struct kt_pending_launches *pending, struct sweep *sweep,
                      const struct kt_launch_row *launch, struct kt_error *err)
{
    const struct kt_call *call = &launch->call;
    pending->count++;
    struct kt_map_entry *entry = kt_map_find(&sweep->stream_indexes, call->context, call->stream);
    if (!entry && pending->streams.count == STREAM_LIMIT)
        return 0;
    if (!entry) {
        if (!(entry = kt_map_put(&sweep->stream_indexes, call->context, call->stream)))
            return kt_no_memory(err);
        entry->number = pending->streams.count;
        if (add_stream(pending, sweep, launch, err) < 0)
            return -1;
    }
    pending->streams.items[entry->number].count++;
    pending->streams.items[entry->number].last_row = sweep->row;
    return 0;
}

static int fill_streams(struct kt_pending_launches *pending, struct sweep *sweep,
                        struct kt_error *err)
{
    for (; sweep->row < kt_trace_launch_count(sweep->trace); sweep->row++) {
        const struct kt_launch_row *launch = kt_trace_launch(sweep->trace, sweep->row, err);
        if (!launch || (kt_pending_launches_contains(pending, launch) &&
                        add_launch(pending, sweep, launch, err) < 0))
            return -1;
        sweep->last_end = kt_max(sweep->last_end, launch->call.gpu_end);
    }
    return 0;
}

int kt_pending_launches_read(struct kt_pending_launches *pending, struct kt_trace *trace,
                             struct kt_error *err)
{
    struct sweep sweep = { .trace = trace };
    for (uint64_t row = 0; row < kt_trace_event_count(trace); row++) {
        const struct kt_event_row *event = kt_trace_event(trace, row, err);
        if (!event || follow_event(pending, trace, event, err) < 0)
            return -1;
    }
    for (uint64_t row = 0; row < kt_trace_launch_count(trace); row++) {
        const struct kt_launch_row *launch = kt_trace_launch(trace, row, err);
        if (!launch)
            return -1;
        if (!follow_call(pending, &launch->call, launch->id))
            return kt_no_memory(err);
        /* The sweep can start at the first launch without times. */
        if (launch->call.gpu_end && sweep.row == row) {
            sweep.row++;
            sweep.last_end = kt_max(sweep.last_end, launch->call.gpu_end);
        }
    }
    int status = fill_streams(pending, &sweep, err);
    kt_map_clear(&sweep.stream_indexes);
    return status;
}

int kt_pending_launches_next(const struct kt_pending_launches *pending, struct kt_trace *trace,
                             const struct kt_pending_stream *stream, uint64_t *row,
                             struct kt_launch_row *launch, struct kt_error *err)
{
    while (*row <= stream->last_row) {
        const struct kt_launch_row *next = kt_trace_launch(trace, (*row)++, err);
        if (!next)
            return -1;
        if (next->call.context == stream->context && next->call.stream == stream->stream &&
            kt_pending_launches_contains(pending, next)) {
            *launch = *next;
            return 1;
        }
    }
    return 0;
}

void kt_pending_launches_clear(struct kt_pending_launches *pending)
{
    clear_progress(&pending->stream_progress);
    clear_progress(&pending->context_progress);
    free(pending->streams.items);
    *pending = (struct kt_pending_launches){ 0 };
}
