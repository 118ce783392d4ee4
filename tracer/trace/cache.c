/* Calls that set the split between L1 cache and shared memory. Only a change gets a row: some
 * libraries repeat a kernel's setting before each launch of it. */
#include <stdatomic.h>

#include "tracer/core/hooks.h"
#include "tracer/registry/kernels.h"

static void enter_configure(struct kt_api_call *call)
{
    static _Atomic uint64_t latest[256]; /* a hash of an object and its setting */
    CUfunction handle = kt_call_pointer(call, call->hook->object);
    uint64_t key[] = { handle ? (uintptr_t)handle : (uintptr_t)call->context,
                       kt_call_number(call, call->hook->value) },
             hash = kt_hash(key, sizeof(key));
    if ((call->hook->object.size && !handle) ||
        atomic_exchange(&latest[kt_hash(key, sizeof(*key)) % KT_COUNT(latest)], hash) == hash)
        return;
    /* By name, because a launch may give another sort of handle for the same kernel. */
    const char *name = handle ? kt_kernels_name(handle) : NULL;
    kt_call_begin_row(call);
    kt_call_send_event(call,
                       &(struct kt_event_row){ .kind = KT_EVENT_CONFIG,
                                               .address = (uintptr_t)handle,
                                               .source = name ? kt_hash(name, strlen(name)) : 0,
                                               .value = key[1] });
}

#define CONFIGURE(function, ...)                                                                   \
    KT_HOOK(function, .flags = KT_HOOK_BLOCKS, .enter = enter_configure,                           \
            .value = KT_PARAM(function##_params, config), __VA_ARGS__)

static const struct kt_hook hooks[] = {
    CONFIGURE(cuCtxSetCacheConfig, ),
    CONFIGURE(cuFuncSetCacheConfig, .object = KT_PARAM(cuFuncSetCacheConfig_params, hfunc)),
    CONFIGURE(cuKernelSetCacheConfig, .object = KT_PARAM(cuKernelSetCacheConfig_params, kernel)),
};
KT_HOOK_TABLE(kt_cache_hooks, hooks);
