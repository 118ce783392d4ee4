#include "tracer/trace/stream_calls.h"

#include "tracer/registry/streams.h"
#include "tracer/trace/calls.h"

struct create_call {
    struct kt_call_param stream, flags;
};

static void exit_create(struct kt_api_call *call)
{
    const struct create_call *details = call->hook->details;
    struct kt_event_row row = { .kind = KT_EVENT_STREAM_CREATE,
                                .address = kt_call_output(call, details->stream),
                                .value = kt_call_number(call, details->flags) };
    if (row.address)
        call->row.stream = kt_streams_id_of_unused(call->context, (CUstream)(uintptr_t)row.address);
    kt_call_send_event_at_exit(call, &row);
}

static void enter_begin_capture(struct kt_api_call *call)
{
    kt_streams_count_captures(1);
    kt_call_begin_row(call);
}

static void exit_begin_capture(struct kt_api_call *call)
{
    if (call->result == CUDA_SUCCESS)
        call->row.stream = kt_streams_id_of_unused(call->context, kt_call_own_stream(call));
    else
        kt_streams_count_captures(-1);
    kt_call_send_event_at_exit(call, &(struct kt_event_row){ .kind = KT_EVENT_BEGIN_CAPTURE });
}

/* Ending an invalidated stream capture fails and yet ends it, so the call's result does not tell
 * whether one ended. The stream is asked before and after instead. The call's state is the stream
 * if it was capturing before. */
static void enter_end_capture(struct kt_api_call *call)
{
    CUstream stream = kt_call_own_stream(call);
    if (kt_stream_is_capturing(stream))
        call->state = stream;
    kt_call_begin_row(call);
}

static void exit_end_capture(struct kt_api_call *call)
{
    const cuStreamEndCapture_params *p = call->parameters;
    struct kt_event_row row = { .kind = KT_EVENT_END_CAPTURE };
    if (call->state && !kt_stream_is_capturing(call->state))
        kt_streams_count_captures(-1);
    if (call->state)
        call->row.stream = kt_streams_id_of_unused(call->context, call->state);
    /* A capture into an existing graph may be ended without a place for the graph. */
    if (call->result == CUDA_SUCCESS && p->phGraph)
        row.source = (uintptr_t)*p->phGraph;
    kt_call_send_event_at_exit(call, &row);
}

#define CREATE(function, member)                                                                   \
    .enter = kt_call_begin_row, .exit = exit_create,                                               \
    KT_DETAILS(create_call, .stream = KT_PARAM(function##_params, phStream),                       \
               .flags = KT_PARAM(function##_params, member))
#define STREAM(function) .stream = KT_PARAM(function##_params, hStream)
#define BEGIN .enter = enter_begin_capture, .exit = exit_begin_capture

static const struct kt_hook hooks[] = {
    KT_HOOK(cuStreamCreate, CREATE(cuStreamCreate, Flags)),
    KT_HOOK(cuStreamCreateWithPriority, CREATE(cuStreamCreateWithPriority, flags)),
#if CUDA_VERSION >= 12050
    KT_HOOK(cuGreenCtxStreamCreate, CREATE(cuGreenCtxStreamCreate, flags)),
#endif
    KT_HOOKS(cuStreamBeginCapture, _ptsz, KT_HOOK_GATED, BEGIN, STREAM(cuStreamBeginCapture)),
    KT_HOOKS(cuStreamBeginCapture_v2, _ptsz, KT_HOOK_GATED, BEGIN, STREAM(cuStreamBeginCapture_v2)),
    KT_HOOKS(cuStreamBeginCaptureToGraph, _ptsz, KT_HOOK_GATED, BEGIN,
             STREAM(cuStreamBeginCaptureToGraph)),
    KT_HOOKS(cuStreamEndCapture, _ptsz, 0, .enter = enter_end_capture, .exit = exit_end_capture,
             STREAM(cuStreamEndCapture)),
};
KT_HOOK_TABLE(kt_stream_hooks, hooks);
