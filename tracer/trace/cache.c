#include "tracer/trace/cache.h"

#include <stdatomic.h>

#include "tracer/registry/attributes.h"
#include "tracer/registry/functions.h"
#include "tracer/trace/calls.h"

/* Where a call has its parameters. A call that configures the whole context has no kernel. */
struct configure_call {
    struct kt_call_param kernel, config;
};

static void enter_configure(struct kt_api_call *call)
{
    /* Each slot holds a hash of a kernel or context together with its latest setting. */
    static _Atomic uint64_t latest[256];
    const struct configure_call *details = call->hook->details;
    CUfunction handle = kt_call_pointer(call, details->kernel);
    uint64_t key[] = { handle ? (uintptr_t)handle : (uintptr_t)call->context,
                       kt_call_number(call, details->config) },
             hash = kt_hash(key, sizeof(key));
    if ((details->kernel.size && !handle) ||
        atomic_exchange(&latest[kt_hash(key, sizeof(*key)) % KT_COUNT(latest)], hash) == hash)
        return;
    /* The row identifies the kernel by name, because a launch may use another kind of handle for
     * it. */
    const char *name = handle ? kt_function_name(handle, kt_is_cufunction(handle)) : NULL;
    if (key[1] != CU_FUNC_CACHE_PREFER_NONE)
        kt_attributes_set_cache_config(name);
    kt_call_begin_row(call);
    kt_call_send_event(call,
                       &(struct kt_event_row){ .kind = KT_EVENT_CONFIG,
                                               .address = (uintptr_t)handle,
                                               .source = name ? kt_hash(name, strlen(name)) : 0,
                                               .value = key[1] });
}

static void exit_configure(struct kt_api_call *call)
{
    const struct configure_call *details = call->hook->details;
    if (call->result == CUDA_SUCCESS)
        kt_attributes_forget(kt_call_pointer(call, details->kernel));
}

#define CONFIGURE(function, ...)                                                                   \
    KT_HOOK(                                                                                       \
        function, .flags = KT_HOOK_BLOCKS, .enter = enter_configure, .exit = exit_configure,       \
        KT_DETAILS(configure_call, .config = KT_PARAM(function##_params, config), __VA_ARGS__))

static const struct kt_hook hooks[] = {
    CONFIGURE(cuCtxSetCacheConfig, ),
    CONFIGURE(cuFuncSetCacheConfig, .kernel = KT_PARAM(cuFuncSetCacheConfig_params, hfunc)),
    CONFIGURE(cuKernelSetCacheConfig, .kernel = KT_PARAM(cuKernelSetCacheConfig_params, kernel)),
};
KT_HOOK_TABLE(kt_cache_hooks, hooks);
