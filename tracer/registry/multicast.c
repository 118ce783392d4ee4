#include "tracer/registry/multicast.h"

#include <pthread.h>

#include "common/util/map.h"
#include "tracer/core/newer_calls.h"
#include "tracer/registry/allocations.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map handles;

bool kt_multicast_has_handle(CUmemGenericAllocationHandle handle)
{
    pthread_mutex_lock(&lock);
    bool found = kt_map_find(&handles, handle, 0) != NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

static void add_handle(CUmemGenericAllocationHandle handle)
{
    pthread_mutex_lock(&lock);
    kt_map_put(&handles, handle, 0);
    pthread_mutex_unlock(&lock);
    kt_allocations_mark_multicast(handle);
}

static void exit_create(struct kt_api_call *call)
{
    const cuMulticastCreate_params *p = call->parameters;
    if (call->result == CUDA_SUCCESS)
        add_handle(*p->mcHandle);
}

/* An imported handle shows what it is only when it is used as a multicast object, and it may have
 * been mapped by then. All such calls have the handle as their first parameter. */
static void exit_use(struct kt_api_call *call)
{
    if (call->result == CUDA_SUCCESS)
        add_handle(*(const CUmemGenericAllocationHandle *)call->parameters);
}

/* The driver may use a released handle's value again, for ordinary memory. */
static void enter_release(struct kt_api_call *call)
{
    const cuMemRelease_params *p = call->parameters;
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_find(&handles, p->handle, 0);
    if (entry)
        kt_map_remove(&handles, entry);
    pthread_mutex_unlock(&lock);
}

#define USE .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_use

static const struct kt_hook hooks[] = {
    KT_HOOK(cuMulticastCreate, .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_create),
    KT_HOOK(cuMulticastAddDevice, USE),
    KT_HOOK(cuMulticastBindMem, USE),
    KT_HOOK(cuMulticastBindAddr, USE),
    KT_NEWER_HOOK(cuMulticastBindMem_v2, USE),
    KT_NEWER_HOOK(cuMulticastBindAddr_v2, USE),
    KT_HOOK(cuMemRelease, .flags = KT_HOOK_FOR_CAPTURES, .enter = enter_release),
};
KT_HOOK_TABLE(kt_multicast_hooks, hooks);
