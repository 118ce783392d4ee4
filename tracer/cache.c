/* Calls that set the split between L1 cache and shared memory. Only a change gets a row: some
 * libraries repeat one setting before every launch. */
#include <stdatomic.h>

#include "tracer/hooks.h"

static void enter_configure(struct kt_api_call *call)
{
    static atomic_uint_fast64_t latest; /* at first CU_FUNC_CACHE_PREFER_NONE */
    uint64_t wanted = kt_call_number(call, call->hook->value);
    if (atomic_exchange(&latest, wanted) == wanted)
        return;
    kt_call_begin_row(call);
    kt_call_send_event(call,
                       &(struct kt_event_row){ .kind = KT_EVENT_CONFIG,
                                               .address = kt_call_number(call, call->hook->object),
                                               .value = wanted });
}

#define CONFIGURE(function, ...)                                                                   \
    KT_HOOK(function, .flags = KT_HOOK_BLOCKS, .enter = enter_configure,                           \
            .value = KT_PLACE(function##_params, config), __VA_ARGS__)

static const struct kt_hook hooks[] = {
    CONFIGURE(cuCtxSetCacheConfig, ),
    CONFIGURE(cuFuncSetCacheConfig, .object = KT_PLACE(cuFuncSetCacheConfig_params, hfunc)),
    CONFIGURE(cuKernelSetCacheConfig, .object = KT_PLACE(cuKernelSetCacheConfig_params, kernel)),
};
KT_HOOK_TABLE(kt_cache_hooks, hooks);
