#include "tracer/graphs/memory_lock.h"

#include <pthread.h>

#include "tracer/capture/gate.h"
#include "tracer/core/state.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local bool is_held;

static bool wait_for_lock(const struct kt_api_call *call, bool excludes)
{
    uint64_t end = kt_wall_clock() + kt_tracer.options.wait;
    struct timespec deadline = { (time_t)(end / KT_SECOND), (long)(end % KT_SECOND) };
    if (call->in_gate)
        kt_gate_leave();
    excludes = excludes && pthread_rwlock_timedwrlock(&lock, &deadline) == 0;
    is_held = excludes || pthread_rwlock_rdlock(&lock) == 0;
    if (call->in_gate)
        kt_gate_enter();
    return excludes;
}

void kt_graph_memory_share(struct kt_api_call *call)
{
    if (kt_tracer.prepared && !(is_held = pthread_rwlock_tryrdlock(&lock) == 0))
        wait_for_lock(call, false);
}

bool kt_graph_memory_exclude(struct kt_api_call *call)
{
    is_held = pthread_rwlock_trywrlock(&lock) == 0;
    return is_held || wait_for_lock(call, true);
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
