#include "tracer/trace/waits.h"

#include "tracer/core/state.h"
#include "tracer/modes/open_recording.h"
#include "tracer/trace/calls.h"

/* The kind of row that a call makes, and which of its parameters go into that row. */
struct wait_call {
    enum kt_event_kind kind;
    struct kt_call_param address, value;
};

static void enter_wait(struct kt_api_call *call)
{
    const struct wait_call *details = call->hook->details;
    struct kt_event_row event = { .kind = details->kind,
                                  .address = kt_call_number(call, details->address),
                                  .value = kt_call_number(call, details->value) };
    if (!call->hook->stream.size)
        kt_call_begin_row(call);
    else if (!kt_call_begin_work(call, kt_call_own_stream(call)))
        return;
    kt_call_send_event(call, &event);
    if (details->kind == KT_EVENT_HOST_FUNCTION)
        kt_record_host_function();
    if (details->kind == KT_EVENT_WAIT && event.address)
        kt_record_value_wait();
    if (details->kind == KT_EVENT_MEMORY_OP && kt_tracer.is_recording)
        kt_record_refuse(call->hook->name, KT_MEMORY_OP_REFUSAL);
}

#define ROW(what, ...) .enter = enter_wait, KT_DETAILS(wait_call, .kind = (what), __VA_ARGS__)
#define STREAM(function, member) .stream = KT_PARAM(function##_params, member)
#define VALUE(function, what)                                                                      \
    .stream = KT_PARAM(function##_params, stream),                                                 \
    ROW(what, .address = KT_PARAM(function##_params, addr),                                        \
        .value = KT_PARAM(function##_params, value))

static const struct kt_hook hooks[] = {
    KT_HOOK(cuCtxSynchronize, .flags = KT_HOOK_BLOCKS, ROW(KT_EVENT_SYNC)),
#if CUDA_VERSION >= 13000
    KT_HOOK(cuCtxSynchronize_v2, .flags = KT_HOOK_BLOCKS, ROW(KT_EVENT_SYNC)),
#endif
    KT_HOOKS(cuStreamSynchronize, _ptsz, KT_HOOK_WAITS, ROW(KT_EVENT_SYNC),
             STREAM(cuStreamSynchronize, hStream)),
    KT_HOOKS(cuLaunchHostFunc, _ptsz, KT_HOOK_GATED, ROW(KT_EVENT_HOST_FUNCTION),
             STREAM(cuLaunchHostFunc, hStream)),
    KT_HOOKS(cuStreamAddCallback, _ptsz, KT_HOOK_GATED, ROW(KT_EVENT_HOST_FUNCTION),
             STREAM(cuStreamAddCallback, hStream)),
    KT_HOOKS(cuStreamWaitValue32_v2, _ptsz, 0, VALUE(cuStreamWaitValue32_v2, KT_EVENT_WAIT)),
    KT_HOOKS(cuStreamWaitValue64_v2, _ptsz, 0, VALUE(cuStreamWaitValue64_v2, KT_EVENT_WAIT)),
    KT_HOOKS(cuStreamWriteValue32_v2, _ptsz, KT_HOOK_GATED,
             VALUE(cuStreamWriteValue32_v2, KT_EVENT_MEMORY_OP)),
    KT_HOOKS(cuStreamWriteValue64_v2, _ptsz, KT_HOOK_GATED,
             VALUE(cuStreamWriteValue64_v2, KT_EVENT_MEMORY_OP)),
    KT_HOOKS(cuStreamBatchMemOp_v2, _ptsz, KT_HOOK_GATED, ROW(KT_EVENT_MEMORY_OP),
             STREAM(cuStreamBatchMemOp_v2, stream)),
};
KT_HOOK_TABLE(kt_wait_hooks, hooks);
