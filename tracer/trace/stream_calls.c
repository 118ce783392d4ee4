#include "tracer/trace/stream_calls.h"

#include "tracer/core/newer_calls.h"
#include "tracer/registry/attributes.h"
#include "tracer/registry/streams.h"
#include "tracer/trace/calls.h"

struct create_call {
    struct kt_call_param stream, flags;
};

struct end_call {
    struct kt_call_param graph;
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
    const struct end_call *details = call->hook->details;
    struct kt_event_row row = { .kind = KT_EVENT_END_CAPTURE,
                                .source = kt_call_output(call, details->graph) };
    if (call->state && !kt_stream_is_capturing(call->state))
        kt_streams_count_captures(-1);
    if (call->state)
        call->row.stream = kt_streams_id_of_unused(call->context, call->state);
    kt_call_send_event_at_exit(call, &row);
}

static void exit_set_attribute(struct kt_api_call *call)
{
    const cuStreamSetAttribute_params *p = call->parameters;
    if (call->result == CUDA_SUCCESS)
        kt_attributes_note_window(p->attr, p->param);
}

#define CREATE(function, member)                                                                   \
    .enter = kt_call_begin_row, .exit = exit_create,                                               \
    KT_DETAILS(create_call, .stream = KT_PARAM(function##_params, phStream),                       \
               .flags = KT_PARAM(function##_params, member))
#define STREAM(function) .stream = KT_PARAM(function##_params, hStream)
#define BEGIN .enter = enter_begin_capture, .exit = exit_begin_capture
#define END(...)                                                                                   \
    .enter = enter_end_capture, .exit = exit_end_capture, STREAM(cuStreamEndCapture),              \
    KT_DETAILS(end_call, __VA_ARGS__)

static const struct kt_hook hooks[] = {
    KT_HOOK(cuStreamCreate, CREATE(cuStreamCreate, Flags)),
    KT_HOOK(cuStreamCreateWithPriority, CREATE(cuStreamCreateWithPriority, flags)),
    KT_NEWER_HOOK(cuGreenCtxStreamCreate, .enter = kt_call_begin_row, .exit = exit_create,
                  KT_DETAILS(create_call, .stream = KT_PARAM(struct kt_green_stream_params, stream),
                             .flags = KT_PARAM(struct kt_green_stream_params, flags))),
    KT_HOOKS(cuStreamSetAttribute, _ptsz, KT_HOOK_FOR_CAPTURES, .exit = exit_set_attribute),
    KT_HOOKS(cuStreamBeginCapture, _ptsz, KT_HOOK_GATED, BEGIN, STREAM(cuStreamBeginCapture)),
    KT_HOOKS(cuStreamBeginCapture_v2, _ptsz, KT_HOOK_GATED, BEGIN, STREAM(cuStreamBeginCapture_v2)),
    KT_HOOKS(cuStreamBeginCaptureToGraph, _ptsz, KT_HOOK_GATED, BEGIN,
             STREAM(cuStreamBeginCaptureToGraph)),
    KT_NEWER_HOOKS(cuStreamBeginRecaptureToGraph, KT_HOOK_GATED, BEGIN,
                   STREAM(cuStreamBeginCapture)),
    KT_NEWER_HOOKS(cuStreamBeginCaptureToCig, KT_HOOK_GATED, BEGIN, STREAM(cuStreamBeginCapture)),
    KT_HOOKS(cuStreamEndCapture, _ptsz, 0,
             END(.graph = KT_PARAM(cuStreamEndCapture_params, phGraph))),
    KT_NEWER_HOOKS(cuStreamEndCaptureToCig, 0, END(.graph = { 0 })),
};
KT_HOOK_TABLE(kt_stream_hooks, hooks);
