#include "tracer/graphs/memory_lock.h"

#include <pthread.h>

#include "tracer/capture/gate.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/registry/streams.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local bool is_held;

/* The end of the latest launch that was made node by node. The lock guards these. */
static CUevent last_use;
static const struct kt_context *last_context;

static bool has_last_use(void)
{
    return last_use && last_context->handle;
}

static void await_last_use(void)
{
    if (!has_last_use())
        return;
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    if (kt_driver_await(last_use, kt_tracer.options.wait) == CUDA_ERROR_NOT_READY)
        kt_warn("a graph with memory nodes that ktrace runs node by node has outlasted --wait, and "
                "other graphs may now overwrite its memory; give a longer --wait");
    kt_stream_capture_restore_mode(mode);
}

static bool take_lock(const struct kt_api_call *call, bool excludes)
{
    uint64_t end = kt_wall_clock() + kt_tracer.options.wait;
    struct timespec deadline = { (time_t)(end / KT_SECOND), (long)(end % KT_SECOND) };
    if (call->in_gate)
        kt_gate_leave();
    excludes = excludes && pthread_rwlock_timedwrlock(&lock, &deadline) == 0;
    is_held = excludes || pthread_rwlock_rdlock(&lock) == 0;
    await_last_use();
    if (call->in_gate)
        kt_gate_enter();
    return excludes;
}

void kt_graph_memory_share(struct kt_api_call *call)
{
    if (kt_tracer.prepared)
        take_lock(call, false);
}

bool kt_graph_memory_exclude(struct kt_api_call *call)
{
    return take_lock(call, true);
}

int kt_graph_memory_protect(const struct kt_context *context, CUstream stream, struct kt_error *err)
{
    if (has_last_use())
        kt_cu.cuEventDestroy(last_use);
    last_use = NULL;
    last_context = context;
    if (KT_CU(err, cuEventCreate, &last_use, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    return KT_CU(err, cuEventRecord, last_use, stream);
}

void kt_graph_memory_unlock(struct kt_api_call *call)
{
    (void)call;
    if (is_held)
        pthread_rwlock_unlock(&lock);
    is_held = false;
}

#define SHARES .enter = kt_graph_memory_share, .exit = kt_graph_memory_unlock

static const struct kt_hook hooks[] = {
    KT_HOOKS(cuGraphUpload, _ptsz, KT_HOOK_FOR_CAPTURES, SHARES),
    KT_HOOK(cuDeviceGraphMemTrim, .flags = KT_HOOK_FOR_CAPTURES, SHARES),
};
KT_HOOK_TABLE(kt_graph_memory_hooks, hooks);
