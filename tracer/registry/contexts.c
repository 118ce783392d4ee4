#include "tracer/registry/contexts.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tracer/core/state.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KT_ARRAY(struct kt_context *) contexts;

/* Resource callbacks may not call the driver, so they leave these for the exit hook of the call
 * that caused them. */
static _Thread_local struct kt_context *just_created, *just_destroyed;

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

CUresult kt_contexts_of_stream(CUstream stream, CUcontext *handle)
{
    CUgreenCtx green;
    return kt_cu.cuStreamGetCtx_v2 ? kt_cu.cuStreamGetCtx_v2(stream, handle, &green)
                                   : kt_cu.cuStreamGetCtx(stream, handle);
}

/* Asking about the legacy stream could break a stream capture, so that is done only for a context
 * that ktrace has not prepared. */
CUcontext kt_contexts_current(void)
{
    CUcontext current = NULL;
    kt_cu.cuCtxGetCurrent(&current);
    const struct kt_context *known = kt_contexts_find(current);
    if (current && !(known && known->ready))
        kt_contexts_of_stream(CU_STREAM_LEGACY, &current);
    return current;
}

CUresult kt_contexts_fault(const struct kt_context *context)
{
    CUresult health = kt_cu.cuEventQuery(context->wait_event);
    return health == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : health;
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
    struct kt_context *context = kt_contexts_find(handle);
    if (!context)
        return;
    pthread_mutex_lock(&lock);
    context->handle = NULL;
    context->ready = false;
    pthread_mutex_unlock(&lock);
    just_destroyed = context;
}

struct kt_context *kt_contexts_take_created(void)
{
    struct kt_context *context = just_created;
    just_created = NULL;
    return context;
}

void kt_contexts_release_destroyed(void)
{
    struct kt_context *context = just_destroyed;
    just_destroyed = NULL;
    if (!context)
        return;
    if (context->pool_view)
        munmap(context->pool_view, kt_tracer.options.pool);
    kt_own_memory_release(&context->own_memory);
}

static void exit_set_limit(struct kt_api_call *call)
{
    const cuCtxSetLimit_params *p = call->parameters;
    struct kt_context *context = kt_contexts_find(call->context);
    if (context && call->result == CUDA_SUCCESS && p->limit < KT_COUNT(context->limits))
        context->limits[p->limit] = p->value;
}

static void exit_green_create(struct kt_api_call *call)
{
    struct kt_context *context = kt_contexts_take_created();
    if (context && call->result == CUDA_SUCCESS)
        context->is_green = true;
}

static const struct kt_hook hooks[] = {
    KT_HOOK(cuGreenCtxCreate, .flags = KT_HOOK_GATED, .exit = exit_green_create),
    KT_HOOK(cuCtxFromGreenCtx, .flags = KT_HOOK_GATED, .exit = exit_green_create),
    KT_HOOK(cuCtxSetLimit, .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED, .exit = exit_set_limit),
};
KT_HOOK_TABLE(kt_context_hooks, hooks);
