#include "tracer/trace/memory.h"

#include <pthread.h>

#include "common/util/map.h"
#include "tracer/context/lifetimes.h"
#include "tracer/core/clock.h"
#include "tracer/core/state.h"
#include "tracer/modes/open_recording.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/multicast.h"
#include "tracer/registry/textures.h"
#include "tracer/trace/calls.h"
#include "tracer/trace/stacks.h"

/* The kind of memory that a call allocates or frees, and where it has its parameters. */
struct memory_call {
    enum kt_memory memory;
    struct kt_call_param address, size;
    struct kt_call_param pitch, height; /* a pitched allocation has these in place of a size */
};

/* The lock guards the map from the start of each reserved address range to its size. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map reservations;

/* The allocation that this thread's call is freeing. It is registered again if the call fails. */
static _Thread_local struct kt_allocation being_freed;

static const struct memory_call *details_of(const struct kt_api_call *call)
{
    return call->hook->details;
}

/* A call on a capturing stream only makes a graph node, whose memory exists once the graph runs.
 * Such a call gets no row, which the later handlers see from its start time of 0. */
static void enter_allocate(struct kt_api_call *call)
{
    if (call->hook->stream.size)
        kt_call_begin_work(call, kt_call_own_stream(call));
    else
        kt_call_begin_row(call);
}

static void send_event(struct kt_api_call *call, struct kt_event_row *event)
{
    if (kt_tracer.options.check && kt_tracer.prepared && event->bytes && !call->row.status &&
        event->memory != KT_MEMORY_ARRAY) {
        struct kt_launch caller = { 0 };
        if (kt_tracer.locates_launches)
            kt_stacks_locate_launch(call, &caller);
        kt_lifetimes_send((struct kt_lifetime_row){ .address = event->address,
                                                    .size = event->bytes,
                                                    .kind = event->kind == KT_EVENT_ALLOC
                                                                ? KT_LIFETIME_ALLOC
                                                                : KT_LIFETIME_FREE,
                                                    .memory = event->memory },
                          caller.origin);
    }
    kt_call_send_event(call, event);
}

/* Returns the GPU's address for host memory if that is not the host's, and otherwise 0. */
static uint64_t alias_of(uint64_t address)
{
    CUdeviceptr alias = address;
    kt_cu.cuPointerGetAttribute(&alias, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
    return alias == address ? 0 : alias;
}

static void allocated(struct kt_api_call *call, struct kt_allocation allocation)
{
    if (!call->row.call_start)
        return;
    allocation.memory = details_of(call)->memory;
    /* Pools and mappings belong to the device, and outlive a context. */
    if (allocation.memory != KT_MEMORY_POOL && allocation.memory != KT_MEMORY_VMM)
        allocation.context = call->context;
    if (kt_tracer.prepared && call->result == CUDA_SUCCESS && kt_memory_is_hosts(allocation.memory))
        allocation.alias = alias_of(allocation.address);
    if (call->result == CUDA_SUCCESS && allocation.size && allocation.memory != KT_MEMORY_ARRAY)
        kt_allocations_add(&allocation);
    if (kt_tracer.prepared && allocation.address && allocation.memory == KT_MEMORY_ARRAY)
        kt_textures_add_array(allocation.address, call->context);
    call->row.call_end = kt_quick_clock();
    call->row.status = (int32_t)call->result;
    send_event(call, &(struct kt_event_row){ .kind = KT_EVENT_ALLOC,
                                             .memory = allocation.memory,
                                             .address = allocation.address,
                                             .bytes = allocation.size });
}

static void exit_allocate(struct kt_api_call *call)
{
    allocated(call,
              (struct kt_allocation){ .address = kt_call_output(call, details_of(call)->address),
                                      .size = kt_call_number(call, details_of(call)->size) });
}

static void exit_allocate_managed(struct kt_api_call *call)
{
    const cuMemAllocManaged_params *p = call->parameters;
    exit_allocate(call);
    if (call->result == CUDA_SUCCESS && p->flags != CU_MEM_ATTACH_GLOBAL)
        kt_allocations_mark_attached(*p->dptr, true);
}

static void exit_attach(struct kt_api_call *call)
{
    const cuStreamAttachMemAsync_params *p = call->parameters;
    if (call->result == CUDA_SUCCESS)
        kt_allocations_mark_attached(p->dptr, p->flags != CU_MEM_ATTACH_GLOBAL);
}

static void exit_allocate_pitched(struct kt_api_call *call)
{
    const struct memory_call *details = details_of(call);
    allocated(call, (struct kt_allocation){ .address = kt_call_output(call, details->address),
                                            .size = kt_call_output(call, details->pitch) *
                                                    kt_call_number(call, details->height) });
}

/* A call that imports memory has no size among its parameters, so the driver is asked for it. */
static void exit_import(struct kt_api_call *call)
{
    uint64_t address = kt_call_output(call, details_of(call)->address);
    size_t size = 0;
    if (address)
        kt_cu.cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address);
    allocated(call, (struct kt_allocation){ .address = address, .size = size });
}

static void exit_map(struct kt_api_call *call)
{
    struct kt_allocation allocation = { .address = kt_call_number(call, details_of(call)->address),
                                        .size = kt_call_number(call, details_of(call)->size) };
    pthread_mutex_lock(&lock);
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&reservations, e));)
        if (allocation.address - e->a < e->number)
            allocation.reservation = e->a;
    pthread_mutex_unlock(&lock);
    if (details_of(call)->memory == KT_MEMORY_VMM) {
        allocation.handle = ((const cuMemMap_params *)call->parameters)->handle;
        allocation.multicast = kt_multicast_has_handle(allocation.handle);
    }
    allocated(call, allocation);
}

static void exit_reserve(struct kt_api_call *call)
{
    const cuMemAddressReserve_params *p = call->parameters;
    if (call->result != CUDA_SUCCESS)
        return;
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_put(&reservations, *p->ptr, 0);
    if (entry)
        entry->number = p->size;
    pthread_mutex_unlock(&lock);
}

static void enter_unreserve(struct kt_api_call *call)
{
    const cuMemAddressFree_params *p = call->parameters;
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry = kt_map_find(&reservations, p->ptr, 0);
    if (entry)
        kt_map_remove(&reservations, entry);
    pthread_mutex_unlock(&lock);
}

/* For a free that is not ordered on a stream. */
static bool waits_for_gpu(enum kt_memory memory)
{
    return memory == KT_MEMORY_NONE || memory == KT_MEMORY_PINNED;
}

static void enter_free(struct kt_api_call *call)
{
    const struct memory_call *details = details_of(call);
    uint64_t address = kt_call_number(call, details->address);
    uint64_t span = kt_call_number(call, details->size);
    struct kt_event_row event = { .kind = KT_EVENT_FREE,
                                  .memory = details->memory,
                                  .address = address };
    being_freed.size = 0;
    enter_allocate(call);
    if (!call->row.call_start)
        return;
    if (details->memory == KT_MEMORY_ARRAY)
        kt_textures_remove_array(address);
    else if (kt_tracer.is_recording && !call->hook->stream.size && waits_for_gpu(details->memory))
        kt_record_before_free(address, kt_max(span, 1));
    /* One cuMemUnmap() may end several mappings. */
    while (details->memory != KT_MEMORY_ARRAY &&
           kt_allocations_remove(address + event.bytes, &being_freed)) {
        event.memory = being_freed.memory;
        event.bytes += being_freed.size;
        if (event.bytes >= span)
            break;
    }
    being_freed.address = address;
    being_freed.size = event.bytes;
    send_event(call, &event);
}

static void exit_free(struct kt_api_call *call)
{
    if (call->result != CUDA_SUCCESS && being_freed.size)
        kt_allocations_add(&being_freed);
}

#define MAKES(function, what, handler, member, ...)                                                \
    .enter = enter_allocate, .exit = (handler),                                                    \
    KT_DETAILS(memory_call, .memory = (what), .address = KT_PARAM(function##_params, member),      \
               __VA_ARGS__)
#define BLOCKS .flags = KT_HOOK_BLOCKS
#define SIZE(function, member) .size = KT_PARAM(function##_params, member)
#define STREAM(function) .stream = KT_PARAM(function##_params, hStream)
#define ALLOCATE(function, what, member)                                                           \
    MAKES(function, what, exit_allocate, member, SIZE(function, bytesize))
#define FREES(function, member, ...)                                                               \
    .enter = enter_free, .exit = exit_free,                                                        \
    KT_DETAILS(memory_call, .address = KT_PARAM(function##_params, member), __VA_ARGS__)
#define FREE(function, member, ...)                                                                \
    KT_HOOK(function, .flags = KT_HOOK_GATED, FREES(function, member, __VA_ARGS__))

static const struct kt_hook hooks[] = {
    KT_HOOK(cuMemAlloc_v2, BLOCKS, ALLOCATE(cuMemAlloc_v2, KT_MEMORY_DEVICE, dptr)),
    KT_HOOK(cuMemAllocManaged, BLOCKS,
            MAKES(cuMemAllocManaged, KT_MEMORY_MANAGED, exit_allocate_managed, dptr,
                  SIZE(cuMemAllocManaged, bytesize))),
    KT_HOOK(cuMemAllocHost_v2, BLOCKS, ALLOCATE(cuMemAllocHost_v2, KT_MEMORY_PINNED, pp)),
    KT_HOOK(cuMemHostAlloc, BLOCKS, ALLOCATE(cuMemHostAlloc, KT_MEMORY_PINNED, pp)),
    KT_HOOKS(cuMemAllocAsync, _ptsz, 0, ALLOCATE(cuMemAllocAsync, KT_MEMORY_POOL, dptr),
             STREAM(cuMemAllocAsync)),
    KT_HOOKS(cuMemAllocFromPoolAsync, _ptsz, 0,
             ALLOCATE(cuMemAllocFromPoolAsync, KT_MEMORY_POOL, dptr),
             STREAM(cuMemAllocFromPoolAsync)),
    KT_HOOK(cuMemAllocPitch_v2, BLOCKS,
            MAKES(cuMemAllocPitch_v2, KT_MEMORY_PITCHED, exit_allocate_pitched, dptr,
                  .pitch = KT_PARAM(cuMemAllocPitch_v2_params, pPitch),
                  .height = KT_PARAM(cuMemAllocPitch_v2_params, Height))),
    KT_HOOK(cuMemMap, BLOCKS, MAKES(cuMemMap, KT_MEMORY_VMM, exit_map, ptr, SIZE(cuMemMap, size))),
    KT_HOOK(cuMemHostRegister_v2, BLOCKS,
            MAKES(cuMemHostRegister_v2, KT_MEMORY_REGISTERED, exit_map, p,
                  SIZE(cuMemHostRegister_v2, bytesize))),
    KT_HOOK(cuIpcOpenMemHandle_v2, BLOCKS,
            MAKES(cuIpcOpenMemHandle_v2, KT_MEMORY_IPC, exit_import, pdptr)),
    KT_HOOK(cuMemPoolImportPointer, BLOCKS,
            MAKES(cuMemPoolImportPointer, KT_MEMORY_IPC, exit_import, ptr_out)),
    KT_HOOK(cuExternalMemoryGetMappedBuffer, BLOCKS,
            MAKES(cuExternalMemoryGetMappedBuffer, KT_MEMORY_EXTERNAL, exit_import, devPtr)),
    KT_HOOK(cuArrayCreate_v2, BLOCKS,
            MAKES(cuArrayCreate_v2, KT_MEMORY_ARRAY, exit_allocate, pHandle)),
    KT_HOOK(cuArray3DCreate_v2, BLOCKS,
            MAKES(cuArray3DCreate_v2, KT_MEMORY_ARRAY, exit_allocate, pHandle)),
    KT_HOOK(cuMipmappedArrayCreate, BLOCKS,
            MAKES(cuMipmappedArrayCreate, KT_MEMORY_ARRAY, exit_allocate, pHandle)),

    FREE(cuMemFree_v2, dptr, .memory = KT_MEMORY_NONE),
    FREE(cuMemFreeHost, p, .memory = KT_MEMORY_PINNED),
    FREE(cuMemHostUnregister, p, .memory = KT_MEMORY_REGISTERED),
    FREE(cuIpcCloseMemHandle, dptr, .memory = KT_MEMORY_IPC),
    FREE(cuMemUnmap, ptr, .memory = KT_MEMORY_VMM, SIZE(cuMemUnmap, size)),
    FREE(cuArrayDestroy, hArray, .memory = KT_MEMORY_ARRAY),
    FREE(cuMipmappedArrayDestroy, hMipmappedArray, .memory = KT_MEMORY_ARRAY),
    KT_HOOKS(cuMemFreeAsync, _ptsz, KT_HOOK_GATED, FREES(cuMemFreeAsync, dptr),
             STREAM(cuMemFreeAsync)),

    KT_HOOK(cuMemAddressReserve, .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_reserve),
    KT_HOOK(cuMemAddressFree, .flags = KT_HOOK_FOR_CAPTURES, .enter = enter_unreserve),
    /* These calls can revoke access to memory that a capture is reading, so they wait at the gate.
     */
    KT_HOOKS(cuStreamAttachMemAsync, _ptsz, KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED,
             .exit = exit_attach),
    KT_HOOK(cuMemSetAccess, .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED),
    KT_HOOK(cuMemPoolSetAccess, .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED),
    KT_HOOK(cuCtxDisablePeerAccess, .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED),
};
KT_HOOK_TABLE(kt_memory_hooks, hooks);
