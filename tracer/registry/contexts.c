#include "tracer/registry/contexts.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracer/capture/saved_textures.h"
#include "tracer/core/hooks.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/modules.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KT_ARRAY(struct kt_context *) contexts;

/* Resource callbacks may not call the driver, so they leave work for the exit of their call. */
static _Thread_local struct kt_context *just_created;
static _Thread_local void *stale_pool_view;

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

struct kt_context *kt_contexts_find(CUcontext handle)
{
    struct kt_context *found = NULL;
    pthread_mutex_lock(&lock);
    KT_EACH (context, contexts)
        if (handle && (*context)->handle == handle)
            found = *context;
    pthread_mutex_unlock(&lock);
    return found;
}

struct kt_context *kt_contexts_at(size_t index)
{
    pthread_mutex_lock(&lock);
    struct kt_context *context = index < contexts.count ? contexts.items[index] : NULL;
    pthread_mutex_unlock(&lock);
    return context;
}

void kt_contexts_created(CUcontext handle)
{
    struct kt_context *context = calloc(1, sizeof(*context));
    pthread_mutex_lock(&lock);
    struct kt_context **slot = context ? KT_PUSH(contexts) : NULL;
    if (slot) {
        context->handle = handle;
        kt_error_set(&context->failure, KT_EXIT_UNAVAILABLE,
                     "ktrace does not follow the call that made it");
        *slot = just_created = context;
    } else {
        free(context);
    }
    pthread_mutex_unlock(&lock);
}

void kt_contexts_destroying(CUcontext handle)
{
    kt_allocations_remove_context(handle);
    kt_modules_remove_context(handle);
    kt_textures_remove_context(handle);
    struct kt_context *context = kt_contexts_find(handle);
    if (!context)
        return;
    pthread_mutex_lock(&lock);
    context->handle = NULL;
    context->ready = false;
    pthread_mutex_unlock(&lock);
    stale_pool_view = context->scanner.pool;
}

static int describe_machine(struct kt_context *context, struct kt_error *err)
{
    struct kt_capture_info *info = &context->info;
    int version;
    if (KT_CU(err, cuCtxGetDevice, &context->device) < 0 ||
        KT_CU(err, cuDeviceGetName, info->device, sizeof(info->device), context->device) < 0 ||
        kt_driver_capability(context->device, &info->compute_capability, err) < 0 ||
        KT_CU(err, cuDriverGetVersion, &version) < 0)
        return -1;
    info->driver_version = (uint32_t)version;
    info->chunk_size = KT_CHUNK_SIZE;
    info->pid = getpid();
    info->rank = kt_tracer.rank;
    gethostname(info->host, sizeof(info->host) - 1);
    return 0;
}

static int prepare(struct kt_context *context, struct kt_error *err)
{
    void *pool = kt_link_map_pool();
    if (!pool)
        return kt_no_memory(err);
    if (describe_machine(context, err) < 0 ||
        KT_CU(err, cuEventCreate, &context->wait_event, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    if (kt_options_watch(&kt_tracer.options) >= KT_WATCH_NANS &&
        (KT_CU(err, cuEventCreate, &context->probed, CU_EVENT_DISABLE_TIMING) < 0 ||
         kt_watch_pass_init(&context->watch_pass, context->device, err) < 0))
        return -1;
    return kt_scanner_init(&context->scanner, pool, kt_tracer.options.pool, err);
}

static void exit_create(struct kt_api_call *call)
{
    struct kt_context *context = just_created;
    CUcontext popped;
    just_created = NULL;
    if (!context || call->result != CUDA_SUCCESS ||
        KT_CU(&context->failure, cuCtxPushCurrent, context->handle) < 0)
        return;
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    context->ready = prepare(context, &context->failure) == 0;
    kt_stream_capture_restore_mode(mode);
    kt_cu.cuCtxPopCurrent(&popped);
}

static void exit_destroy(struct kt_api_call *call)
{
    (void)call;
    if (stale_pool_view)
        munmap(stale_pool_view, kt_tracer.options.pool);
    stale_pool_view = NULL;
}

static void exit_set_limit(struct kt_api_call *call)
{
    const cuCtxSetLimit_params *p = call->parameters;
    struct kt_context *context = kt_contexts_find(call->context);
    if (context && call->result == CUDA_SUCCESS && p->limit < KT_COUNT(context->limits))
        context->limits[p->limit] = p->value;
}

#define CREATE .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED, .exit = exit_create
#define DESTROY .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED, .exit = exit_destroy

static const struct kt_hook hooks[] = {
    KT_HOOK(cuDevicePrimaryCtxRetain, CREATE),
    KT_HOOK(cuCtxCreate_v2, CREATE),
    KT_HOOK(cuCtxCreate_v3, CREATE),
#if CUDA_VERSION >= 12050
    KT_HOOK(cuCtxCreate_v4, CREATE),
#endif
    KT_HOOK(cuCtxSetLimit, .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED, .exit = exit_set_limit),
    KT_HOOK(cuCtxDestroy_v2, DESTROY),
    KT_HOOK(cuDevicePrimaryCtxRelease, DESTROY),
    KT_HOOK(cuDevicePrimaryCtxRelease_v2, DESTROY),
    KT_HOOK(cuDevicePrimaryCtxReset, DESTROY),
    KT_HOOK(cuDevicePrimaryCtxReset_v2, DESTROY),
};
KT_HOOK_TABLE(kt_context_hooks, hooks);
