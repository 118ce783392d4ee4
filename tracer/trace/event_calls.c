#include "tracer/trace/event_calls.h"

#include "tracer/core/link.h"
#include "tracer/core/newer_calls.h"
#include "tracer/core/state.h"
#include "tracer/registry/events.h"
#include "tracer/registry/streams.h"
#include "tracer/trace/calls.h"

struct event_call {
    struct kt_call_param event;
};

static CUevent event_of(const struct kt_api_call *call)
{
    const struct event_call *details = call->hook->details;
    return kt_call_pointer(call, details->event);
}

/* A record that another thread made after the time `before` may not be the one that the call met.
 */
static struct kt_event_row row_for_record(const struct kt_api_call *call, enum kt_event_kind kind,
                                          uint64_t before)
{
    return (struct kt_event_row){ .kind = kind,
                                  .value = (uintptr_t)event_of(call),
                                  .source = kt_events_latest_record(event_of(call), before) };
}

static void forget_event(struct kt_api_call *call)
{
    kt_events_forget(event_of(call));
}

static void enter_context_record(struct kt_api_call *call)
{
    kt_events_record_unseen(event_of(call));
}

/* A record on a capturing stream only adds to the graph. It gets no row, which the exit sees from
 * its start time of 0. */
static void enter_record(struct kt_api_call *call)
{
    if (!kt_call_begin_work(call, kt_call_own_stream(call)))
        forget_event(call);
}

static void exit_record(struct kt_api_call *call)
{
    if (!call->row.call_start)
        return;
    kt_call_send_event_at_exit(call, &(struct kt_event_row){ .kind = KT_EVENT_RECORD,
                                                             .value = (uintptr_t)event_of(call) });
    if (call->result == CUDA_SUCCESS)
        kt_events_record(event_of(call), &call->row);
}

static void enter_synchronize(struct kt_api_call *call)
{
    struct kt_event_row row = row_for_record(call, KT_EVENT_SYNC, UINT64_MAX);
    kt_call_begin_row(call);
    kt_call_send_event(call, &row);
}

/* A stream joins a stream capture by waiting for one of its events, which is no work. That shows
 * only after the call, so while any stream is capturing, the row is left to the exit. */
static void enter_wait(struct kt_api_call *call)
{
    CUstream stream = kt_call_own_stream(call);
    if (!kt_call_begin_work(call, stream))
        return;
    if (kt_any_stream_is_capturing()) {
        call->state = stream;
        return;
    }
    struct kt_event_row row = row_for_record(call, KT_EVENT_WAIT, UINT64_MAX);
    kt_call_send_event(call, &row);
}

static void finish_wait(struct kt_api_call *call)
{
    if (kt_stream_is_capturing(call->state))
        return;
    struct kt_event_row row = row_for_record(call, KT_EVENT_WAIT, UINT64_MAX);
    kt_call_send_event_at_exit(call, &row);
}

/* A poll that finds its work unfinished takes no lock, so it cannot slow another thread's launches.
 */
static void exit_event_query(struct kt_api_call *call)
{
    if (call->result == CUDA_ERROR_NOT_READY ||
        !kt_events_note_answer(event_of(call), call->result))
        return;
    struct kt_event_row row = row_for_record(call, KT_EVENT_QUERY, call->row.call_start);
    kt_call_send_event_at_exit(call, &row);
}

/* A time is given only once the events have been reached, so a program can wait by asking. */
static void exit_elapsed_time(struct kt_api_call *call)
{
    if (call->result == CUDA_SUCCESS && kt_tracer.options.check)
        exit_event_query(call);
}

static void exit_stream_query(struct kt_api_call *call)
{
    if (call->result == CUDA_ERROR_NOT_READY)
        return;
    /* After a failure the handle may be no stream at all. */
    if (call->result == CUDA_SUCCESS)
        call->row.stream = kt_streams_id(call->context, kt_call_own_stream(call));
    kt_link_lock();
    uint64_t after_launch = kt_link_last_launch_id();
    kt_link_unlock();
    if (kt_events_note_stream_answer(call->row.stream, after_launch, call->result))
        kt_call_send_event_at_exit(call, &(struct kt_event_row){ .kind = KT_EVENT_QUERY });
}

#define EVENT(function) KT_DETAILS(event_call, .event = KT_PARAM(function##_params, hEvent))
#define ELAPSED                                                                                    \
    .enter = kt_call_begin_row, .exit = exit_elapsed_time,                                         \
    KT_DETAILS(event_call, .event = KT_PARAM(struct kt_elapsed_time_params, end))
#define STREAM(function) .stream = KT_PARAM(function##_params, hStream)
#define RECORD .enter = enter_record, .exit = exit_record

static const struct kt_hook hooks[] = {
    KT_HOOKS(cuEventRecord, _ptsz, 0, RECORD, EVENT(cuEventRecord), STREAM(cuEventRecord)),
    KT_HOOKS(cuEventRecordWithFlags, _ptsz, 0, RECORD, EVENT(cuEventRecordWithFlags),
             STREAM(cuEventRecordWithFlags)),
    KT_NEWER_HOOK(cuCtxRecordEvent, .enter = enter_context_record, EVENT(cuGreenCtxRecordEvent)),
    KT_HOOK(cuGreenCtxRecordEvent, .enter = enter_context_record, EVENT(cuGreenCtxRecordEvent)),
    KT_HOOK(cuEventDestroy_v2, .enter = forget_event, EVENT(cuEventDestroy_v2)),
    KT_HOOK(cuEventSynchronize, .enter = enter_synchronize, EVENT(cuEventSynchronize)),
    KT_HOOKS(cuStreamWaitEvent, _ptsz, 0, .enter = enter_wait, .finish = finish_wait,
             EVENT(cuStreamWaitEvent), STREAM(cuStreamWaitEvent)),
    KT_HOOK(cuEventQuery, .enter = kt_call_begin_row, .exit = exit_event_query,
            EVENT(cuEventQuery)),
    KT_HOOK(cuEventElapsedTime, ELAPSED),
    KT_NEWER_HOOK(cuEventElapsedTime_v2, ELAPSED),
    KT_HOOKS(cuStreamQuery, _ptsz, 0, .enter = kt_call_begin_row, .exit = exit_stream_query,
             STREAM(cuStreamQuery)),
};
KT_HOOK_TABLE(kt_event_hooks, hooks);
