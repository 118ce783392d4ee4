#include "tracer/trace/waits.h"

#include "tracer/core/newer_calls.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/modes/open_recording.h"
#include "tracer/trace/calls.h"

/* The kind of row that a call makes, and which of its parameters go into that row. */
struct wait_call {
    enum kt_event_kind kind;
    struct kt_call_param address, value;
    const char *refusal; /* why a recording ends at it, if it is no operation on a value */
};

KT_RARE static void tell_recording(const struct kt_api_call *call, uint64_t address)
{
    const struct wait_call *details = call->hook->details;
    if (details->kind == KT_EVENT_HOST_FUNCTION)
        kt_record_host_function();
    if (details->kind == KT_EVENT_WAIT && address)
        kt_record_value_wait();
    if (details->kind == KT_EVENT_MEMORY_OP && kt_tracer.is_recording)
        kt_record_refuse(call->hook->name,
                         details->refusal ? details->refusal : KT_MEMORY_OP_REFUSAL);
}

KT_HOT static void enter_wait(struct kt_api_call *call)
{
    const struct wait_call *details = call->hook->details;
    struct kt_event_row event = { .kind = details->kind,
                                  .address = kt_call_number(call, details->address),
                                  .value = kt_call_number(call, details->value) };
    if (KT_UNLIKELY(!call->hook->stream.size))
        kt_call_begin_row(call);
    else if (!kt_call_begin_work(call, kt_call_own_stream(call)))
        return;
    kt_call_send_event(call, &event);
    if (details->kind != KT_EVENT_SYNC)
        tell_recording(call, event.address);
}

#define ROW(what, ...) .enter = enter_wait, KT_DETAILS(wait_call, .kind = (what), __VA_ARGS__)
#define STREAM(function, member) .stream = KT_PARAM(function##_params, member)
#define VALUE(function, what)                                                                      \
    .stream = KT_PARAM(function##_params, stream),                                                 \
    ROW(what, .address = KT_PARAM(function##_params, addr),                                        \
        .value = KT_PARAM(function##_params, value))
#define BOTH_VERSIONS(function, hook_flags, ...)                                                   \
    KT_HOOK_PAIR(CUPTI_DRIVER_TRACE_CBID_##function, CUPTI_DRIVER_TRACE_CBID_##function##_ptsz,    \
                 #function, "_ptsz", hook_flags, __VA_ARGS__),                                     \
        KT_HOOKS(function##_v2, _ptsz, hook_flags, __VA_ARGS__)
#define CHANGES_MEMORY(type, member)                                                               \
    .stream = KT_PARAM(type, member),                                                              \
    ROW(KT_EVENT_MEMORY_OP, .refusal = "a recording cannot repeat what it does to memory")

static const struct kt_hook hooks[] = {
    KT_HOOK(cuCtxSynchronize, .flags = KT_HOOK_BLOCKS, ROW(KT_EVENT_SYNC)),
    KT_NEWER_HOOK(cuCtxSynchronize_v2, .flags = KT_HOOK_BLOCKS, ROW(KT_EVENT_SYNC)),
    KT_HOOKS(cuStreamSynchronize, _ptsz, KT_HOOK_WAITS, ROW(KT_EVENT_SYNC),
             STREAM(cuStreamSynchronize, hStream)),
    KT_HOOKS(cuLaunchHostFunc, _ptsz, KT_HOOK_GATED, ROW(KT_EVENT_HOST_FUNCTION),
             STREAM(cuLaunchHostFunc, hStream)),
    KT_NEWER_HOOKS(cuLaunchHostFunc_v2, KT_HOOK_GATED, ROW(KT_EVENT_HOST_FUNCTION),
                   STREAM(cuLaunchHostFunc, hStream)),
    KT_HOOKS(cuStreamAddCallback, _ptsz, KT_HOOK_GATED, ROW(KT_EVENT_HOST_FUNCTION),
             STREAM(cuStreamAddCallback, hStream)),
    BOTH_VERSIONS(cuStreamWaitValue32, 0, VALUE(cuStreamWaitValue32_v2, KT_EVENT_WAIT)),
    BOTH_VERSIONS(cuStreamWaitValue64, 0, VALUE(cuStreamWaitValue64_v2, KT_EVENT_WAIT)),
    BOTH_VERSIONS(cuStreamWriteValue32, KT_HOOK_GATED,
                  VALUE(cuStreamWriteValue32_v2, KT_EVENT_MEMORY_OP)),
    BOTH_VERSIONS(cuStreamWriteValue64, KT_HOOK_GATED,
                  VALUE(cuStreamWriteValue64_v2, KT_EVENT_MEMORY_OP)),
    BOTH_VERSIONS(cuStreamBatchMemOp, KT_HOOK_GATED, ROW(KT_EVENT_MEMORY_OP),
                  STREAM(cuStreamBatchMemOp_v2, stream)),
    KT_HOOKS(cuMemMapArrayAsync, _ptsz, KT_HOOK_GATED,
             CHANGES_MEMORY(cuMemMapArrayAsync_params, hStream)),
    KT_NEWER_HOOKS(cuMemBatchDecompressAsync, KT_HOOK_GATED,
                   CHANGES_MEMORY(struct kt_memory_batch_params, stream)),
    KT_NEWER_HOOKS(cuMemDiscardBatchAsync, KT_HOOK_GATED,
                   CHANGES_MEMORY(struct kt_memory_batch_params, stream)),
    KT_NEWER_HOOKS(cuMemDiscardAndPrefetchBatchAsync, KT_HOOK_GATED,
                   CHANGES_MEMORY(struct kt_discard_and_prefetch_params, stream)),
};
KT_HOOK_TABLE(kt_wait_hooks, hooks);
