#include "tools/analysis/pending_launches.h"

#include <stdlib.h>

#include "common/util/map.h"
#include "tools/analysis/cuda_errors.h"

#define STREAM_LIMIT 4096
#define INVALID_CONTEXT 201

static void keep_first_failure(struct kt_call *first, const struct kt_call *call)
{
    if (!first->status || call->call_end < first->call_end)
        *first = *call;
}

/* CUDA's runtime learns that a thread has no context from a call that fails. It then gives the
 * thread one and repeats the call, so the application never sees that failure. */
static bool repeats_for_context(const struct kt_call *call, const struct kt_call *failure)
{
    return failure->status == INVALID_CONTEXT && !call->status && call->call == failure->call &&
           call->thread == failure->thread && call->call_start >= failure->call_end;
}

static int follow_call(struct kt_pending_launches *pending, const struct kt_call *call,
                       uint64_t after_launch)
{
    enum kt_severity severity = kt_status_severity(call->status);
    if (repeats_for_context(call, &pending->no_context))
        pending->no_context = (struct kt_call){ 0 };
    if (call->status == INVALID_CONTEXT && !pending->no_context.status)
        pending->no_context = *call;
    else if (severity != KT_BENIGN && call->status != INVALID_CONTEXT)
        keep_first_failure(&pending->failure, call);
    if (severity == KT_FAULT)
        keep_first_failure(&pending->fault, call);
    if (call->call_start && !call->call_end &&
        (!pending->blocked.call_start || call->call_start < pending->blocked.call_start))
        pending->blocked = *call;
    /* The nodes of a graph finish in any order, so the times of one do not clear the others. */
    if (call->gpu_end && !call->graph_node)
        return kt_ordering_finish_stream(pending->ordering, call, after_launch);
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
    int status = whole_context ? kt_ordering_finish_context(pending->ordering, call, launch->id - 1)
                               : kt_ordering_finish_stream(pending->ordering, call, launch->id - 1);
    return status < 0 ? kt_no_memory(err) : 0;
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
    if (call->context == pending->watch.finished_context && call->call_end &&
        call->call_end < pending->watch.finished_until)
        return false;
    return !kt_ordering_has_finished(pending->ordering, call, launch->id);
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

/* This needs a pass of its own, because the GPU times of launches can clear a node. The nodes that
 * have finished would otherwise fill the list. */
static int fill_conditionals(struct kt_pending_launches *pending, struct kt_trace *trace,
                             struct kt_error *err)
{
    for (uint64_t row = 0; pending->has_conditionals && row < kt_trace_event_count(trace); row++) {
        const struct kt_event_row *event = kt_trace_event(trace, row, err);
        if (!event)
            return -1;
        /* A graph's launch can itself report a fault, if ktrace or CUDA_LAUNCH_BLOCKING waits in
         * it. */
        bool was_launched =
            !event->call.status ||
            (pending->fault.status && event->call.correlation == pending->fault.correlation);
        if (event->kind != KT_EVENT_CONDITIONAL || !was_launched ||
            kt_ordering_event_has_finished(pending->ordering, event))
            continue;
        pending->conditional_count++;
        if (pending->conditionals.count == KT_CONDITIONAL_LIMIT)
            continue;
        struct kt_event_row *node = KT_PUSH(pending->conditionals);
        if (!node)
            return kt_no_memory(err);
        *node = *event;
    }
    return 0;
}

int kt_pending_launches_read(struct kt_pending_launches *pending, struct kt_trace *trace,
                             struct kt_error *err)
{
    if (!(pending->ordering = kt_ordering_new()))
        return kt_no_memory(err);
    pending->watch = kt_trace_index(trace)->watch;
    for (uint64_t row = 0; row < kt_trace_event_count(trace); row++) {
        const struct kt_event_row *event = kt_trace_event(trace, row, err);
        if (!event)
            return -1;
        if (kt_frees_without_waiting(event))
            pending->frees_early = true;
        if (event->kind == KT_EVENT_ALLOC && !event->call.status)
            pending->allocators |= 1U << event->memory;
        if (event->kind == KT_EVENT_CONDITIONAL)
            pending->has_conditionals = true;
        const char *name = kt_trace_call_name(trace, event->call.call);
        if (follow_call(pending, &event->call, event->after_launch) < 0 ||
            kt_ordering_follow(pending->ordering, event, name) < 0)
            return kt_no_memory(err);
    }
    /* The times of settled launches could only clear earlier ones, or a conditional node. */
    if (!pending->has_conditionals) {
        pending->timed_rows = kt_trace_index(trace)->settled.launches;
        pending->timed_until = kt_trace_index(trace)->settled.until;
    }
    for (uint64_t row = pending->timed_rows; row < kt_trace_launch_count(trace); row++) {
        const struct kt_launch_row *launch = kt_trace_launch(trace, row, err);
        if (!launch)
            return -1;
        if (follow_call(pending, &launch->call, launch->id) < 0)
            return kt_no_memory(err);
        if (launch->call.gpu_end && pending->timed_rows == row) {
            pending->timed_rows++;
            pending->timed_until = kt_max(pending->timed_until, launch->call.gpu_end);
        }
    }
    if (pending->no_context.status)
        keep_first_failure(&pending->failure, &pending->no_context);
    return 0;
}

int kt_pending_launches_collect(struct kt_pending_launches *pending, struct kt_trace *trace,
                                struct kt_error *err)
{
    struct sweep sweep = { .trace = trace,
                           .row = pending->timed_rows,
                           .last_end = pending->timed_until };
    int status = fill_streams(pending, &sweep, err);
    kt_map_clear(&sweep.stream_indexes);
    return status < 0 ? -1 : fill_conditionals(pending, trace, err);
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
    kt_ordering_free(pending->ordering);
    free(pending->streams.items);
    free(pending->conditionals.items);
    *pending = (struct kt_pending_launches){ 0 };
}
