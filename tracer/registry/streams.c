#include "tracer/registry/streams.h"

#include <stdatomic.h>

#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"

KT_HOT_DATA static atomic_uint generation = 1;
KT_HOT_DATA static atomic_int stream_captures;
static atomic_uint first_stream;
static atomic_bool several;

uint32_t kt_streams_id_of_unused(CUcontext context, CUstream stream)
{
    bool special = kt_stream_is_default(stream);
    uint32_t id = 0;
    kt_cupti.cuptiGetStreamIdEx(special ? context : NULL, special ? NULL : stream,
                                stream == CU_STREAM_PER_THREAD, &id);
    return id;
}

/* A recording needs to know which streams wait for each other unasked. */
static void announce(CUstream stream, uint32_t id)
{
    struct kt_stream_record record = { id, KT_ORDER_LEGACY_STREAM };
    unsigned flags = 0;
    if (stream != CU_STREAM_LEGACY) {
        kt_cu.cuStreamGetFlags(stream, &flags);
        record.order = flags & CU_STREAM_NON_BLOCKING ? 0 : KT_ORDER_BLOCKING_STREAM;
    }
    kt_link_send(KT_RECORD_STREAM, &record, sizeof(record));
}

KT_RARE static void learn_id(struct kt_cached_stream *known)
{
    unsigned none = 0;
    known->id = kt_streams_id_of_unused(known->context, known->stream);
    if (!atomic_compare_exchange_strong(&first_stream, &none, known->id) && none != known->id)
        several = true;
    if (kt_tracer.prepared && known->id)
        announce(known->stream, known->id);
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
    if (KT_UNLIKELY(last->context != context || last->context_id != context_id) && context) {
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

void kt_streams_count_captures(int change)
{
    /* A capture may have been begun by a call that ktrace does not know. */
    int count = stream_captures;
    while (count + change >= 0 &&
           !atomic_compare_exchange_weak(&stream_captures, &count, count + change))
        ;
}

bool kt_any_stream_is_capturing(void)
{
    return stream_captures > 0;
}

KT_APART bool kt_stream_is_capturing(CUstream stream)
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
