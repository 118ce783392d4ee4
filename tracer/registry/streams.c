#include "tracer/registry/streams.h"

#include <stdatomic.h>

#include "tracer/core/hooks.h"
#include "tracer/core/thread.h"

static atomic_uint generation = 1, first_stream;
static atomic_int stream_captures;
static atomic_bool several;

KT_RARE static void learn_id(struct kt_cached_stream *known)
{
    bool special = known->stream == CU_STREAM_LEGACY || known->stream == CU_STREAM_PER_THREAD;
    unsigned none = 0;
    kt_cupti.cuptiGetStreamIdEx(special ? known->context : NULL, special ? NULL : known->stream,
                                known->stream == CU_STREAM_PER_THREAD, &known->id);
    if (!atomic_compare_exchange_strong(&first_stream, &none, known->id) && none != known->id)
        several = true;
}

uint32_t kt_streams_id(CUcontext context, CUstream stream)
{
    struct kt_thread *thread = kt_this_thread();
    uintptr_t bits = (uintptr_t)stream;
    struct kt_cached_stream *known =
        &thread->streams[(bits ^ bits >> 4 ^ bits >> 10) % KT_COUNT(thread->streams)];
    unsigned now = generation;
    if (known->stream != stream || known->context != context || known->generation != now) {
        *known = (struct kt_cached_stream){ context, stream, 0, now };
        learn_id(known);
    }
    return known->id;
}

uint32_t kt_streams_device(CUcontext context, uint32_t context_id)
{
    struct kt_cached_device *last = &kt_this_thread()->device;
    if (context && (last->context != context || last->context_id != context_id)) {
        last->context = context;
        last->context_id = context_id;
        kt_cupti.cuptiGetDeviceId(context, &last->device);
    }
    return last->device;
}

void kt_streams_forget_handles(void)
{
    generation++;
}

bool kt_streams_several(void)
{
    return several;
}

void kt_streams_note_several(void)
{
    several = true;
}

bool kt_any_stream_is_capturing(void)
{
    return stream_captures > 0;
}

KT_RARE bool kt_stream_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return kt_cu.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void enter_begin_capture(struct kt_api_call *call)
{
    (void)call;
    stream_captures++;
}

static void exit_begin_capture(struct kt_api_call *call)
{
    stream_captures -= call->result != CUDA_SUCCESS;
}

/* Ending a broken recording fails and yet ends it, so the result does not tell. */
static void enter_end_capture(struct kt_api_call *call)
{
    call->state = kt_stream_is_capturing(kt_call_own_stream(call)) ? call : NULL;
}

static void exit_end_capture(struct kt_api_call *call)
{
    stream_captures -= call->state && !kt_stream_is_capturing(kt_call_own_stream(call));
}

static void enter_wait(struct kt_api_call *call)
{
    const struct kt_hook *hook = call->hook;
    struct kt_event_row event = { .kind = hook->kind,
                                  .address = kt_call_number(call, hook->object),
                                  .value = kt_call_number(call, hook->value) };
    if (!hook->stream.size)
        kt_call_begin_row(call);
    else if (!kt_call_begin_work(call, kt_call_own_stream(call)))
        return;
    kt_call_send_event(call, &event);
}

#define STREAM(function, member) .stream = KT_PARAM(function##_params, member)
#define BEGIN .enter = enter_begin_capture, .exit = exit_begin_capture
#define SYNC .enter = enter_wait, .kind = KT_EVENT_SYNC
#define VALUE(function, what)                                                                      \
    .enter = enter_wait, .kind = (what), .stream = KT_PARAM(function##_params, stream),            \
    .object = KT_PARAM(function##_params, addr), .value = KT_PARAM(function##_params, value)

static const struct kt_hook hooks[] = {
    KT_HOOKS(cuStreamBeginCapture, _ptsz, KT_HOOK_GATED, BEGIN),
    KT_HOOKS(cuStreamBeginCapture_v2, _ptsz, KT_HOOK_GATED, BEGIN),
    KT_HOOKS(cuStreamBeginCaptureToGraph, _ptsz, KT_HOOK_GATED, BEGIN),
    KT_HOOKS(cuStreamEndCapture, _ptsz, 0, .enter = enter_end_capture, .exit = exit_end_capture,
             STREAM(cuStreamEndCapture, hStream)),
    KT_HOOK(cuCtxSynchronize, .flags = KT_HOOK_BLOCKS, SYNC),
#if CUDA_VERSION >= 13000
    KT_HOOK(cuCtxSynchronize_v2, .flags = KT_HOOK_BLOCKS, SYNC),
#endif
    KT_HOOK(cuEventSynchronize, SYNC, .value = KT_PARAM(cuEventSynchronize_params, hEvent)),
    KT_HOOKS(cuStreamSynchronize, _ptsz, 0, SYNC, STREAM(cuStreamSynchronize, hStream)),
    KT_HOOKS(cuStreamWaitEvent, _ptsz, 0, .enter = enter_wait, .kind = KT_EVENT_WAIT,
             STREAM(cuStreamWaitEvent, hStream),
             .value = KT_PARAM(cuStreamWaitEvent_params, hEvent)),
    KT_HOOKS(cuLaunchHostFunc, _ptsz, KT_HOOK_GATED, .enter = enter_wait,
             .kind = KT_EVENT_HOST_FUNCTION, STREAM(cuLaunchHostFunc, hStream)),
    KT_HOOKS(cuStreamWaitValue32_v2, _ptsz, 0, VALUE(cuStreamWaitValue32_v2, KT_EVENT_WAIT)),
    KT_HOOKS(cuStreamWaitValue64_v2, _ptsz, 0, VALUE(cuStreamWaitValue64_v2, KT_EVENT_WAIT)),
    KT_HOOKS(cuStreamWriteValue32_v2, _ptsz, KT_HOOK_GATED,
             VALUE(cuStreamWriteValue32_v2, KT_EVENT_MEMORY_OP)),
    KT_HOOKS(cuStreamWriteValue64_v2, _ptsz, KT_HOOK_GATED,
             VALUE(cuStreamWriteValue64_v2, KT_EVENT_MEMORY_OP)),
    KT_HOOKS(cuStreamBatchMemOp_v2, _ptsz, KT_HOOK_GATED, .enter = enter_wait,
             .kind = KT_EVENT_MEMORY_OP, STREAM(cuStreamBatchMemOp_v2, stream)),
};
KT_HOOK_TABLE(kt_stream_hooks, hooks);
