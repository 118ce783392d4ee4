#include "tracer/registry/streams.h"

#include <stdatomic.h>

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

CUstreamCaptureMode kt_stream_capture_relax_mode(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    kt_cu.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void kt_stream_capture_restore_mode(CUstreamCaptureMode mode)
{
    kt_cu.cuThreadExchangeStreamCaptureMode(&mode);
}

static void enter_begin_capture(struct kt_api_call *call)
{
    (void)call;
    stream_captures++;
}

static void exit_begin_capture(struct kt_api_call *call)
{
    if (call->result != CUDA_SUCCESS)
        stream_captures--;
}

/* Ending an invalidated stream capture fails and yet ends it, so the call's result does not tell
 * whether one ended. The stream is asked before and after instead. The call's state is the stream
 * if it was capturing before. */
static void enter_end_capture(struct kt_api_call *call)
{
    CUstream stream = kt_call_own_stream(call);
    if (kt_stream_is_capturing(stream))
        call->state = stream;
}

static void exit_end_capture(struct kt_api_call *call)
{
    if (call->state && !kt_stream_is_capturing(call->state))
        stream_captures--;
}

#define BEGIN .enter = enter_begin_capture, .exit = exit_begin_capture

static const struct kt_hook hooks[] = {
    KT_HOOKS(cuStreamBeginCapture, _ptsz, KT_HOOK_GATED, BEGIN),
    KT_HOOKS(cuStreamBeginCapture_v2, _ptsz, KT_HOOK_GATED, BEGIN),
    KT_HOOKS(cuStreamBeginCaptureToGraph, _ptsz, KT_HOOK_GATED, BEGIN),
    KT_HOOKS(cuStreamEndCapture, _ptsz, 0, .enter = enter_end_capture, .exit = exit_end_capture,
             .stream = KT_PARAM(cuStreamEndCapture_params, hStream)),
};
KT_HOOK_TABLE(kt_stream_hooks, hooks);
