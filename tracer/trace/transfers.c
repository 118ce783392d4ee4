#include "tracer/trace/transfers.h"

#include <stdlib.h>

#include "common/format/cuda_arrays.h"
#include "tracer/context/steps.h"
#include "tracer/core/link.h"
#include "tracer/core/newer_calls.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/modes/open_recording.h"
#include "tracer/trace/calls.h"
#include "tracer/trace/stacks.h"

/* Where a linear copy or a memset has its parameters. It moves `count` elements of `element_size`
 * bytes in each of `height` rows. */
struct linear_call {
    enum kt_event_kind kind;
    uint8_t element_size;
    bool has_array;
    struct kt_call_param destination, source, count, height, pitch, pattern;
};

/* Where a 2D or 3D copy has the struct that describes it. A batch of 3D copies has `count` of
 * those. */
struct shaped_call {
    struct kt_call_param copy, count;
};

/* Where a batch of linear copies has its three arrays and their length. */
struct batch_call {
    struct kt_call_param destinations, sources, sizes, count;
};

/* Returns whether the work must go into a recording too. */
static bool send(struct kt_api_call *call, struct kt_event_row event)
{
    if (!kt_call_begin_work(call, kt_call_own_stream(call)))
        return false;
    kt_call_send_event(call, &event);
    return kt_tracer.is_recording;
}

KT_RARE static void refuse_array(void)
{
    kt_record_refuse("a copy", "a recording holds no CUDA arrays");
}

static struct kt_launch caller_of(const struct kt_api_call *call)
{
    struct kt_launch caller = { .config.hStream = kt_call_own_stream(call) };
    if (kt_tracer.locates_launches)
        kt_stacks_locate_launch(call, &caller);
    caller.origin.step = kt_steps_current();
    return caller;
}

KT_HOT KT_APART static void record(struct kt_api_call *call, enum kt_operation_kind kind,
                                   struct kt_transfer transfer)
{
    if (kind == KT_OPERATION_COPY && kt_recording_needs_no_copy_to(transfer.address))
        return;
    struct kt_pending_transfer *pending = call->state;
    struct kt_launch caller = caller_of(call);
    kt_record_transfer(kind, &transfer, &caller, &pending);
    call->state = pending;
}

KT_HOT static void end_recorded(struct kt_api_call *call)
{
    kt_call_send_return(call);
    kt_record_transfers_end(call->state, call->result);
}

static struct kt_transfer linear(uint64_t address, uint64_t source, uint64_t bytes)
{
    return (struct kt_transfer){
        .address = address, .source = source, .width = bytes, .height = 1, .depth = 1
    };
}

KT_HOT static void enter_linear(struct kt_api_call *call)
{
    const struct linear_call *details = call->hook->details;
    uint64_t rows = details->height.size ? kt_call_number(call, details->height) : 1;
    uint64_t width = kt_call_number(call, details->count) * details->element_size;
    struct kt_event_row event = { .kind = details->kind,
                                  .address = kt_call_number(call, details->destination),
                                  .source = kt_call_number(call, details->source),
                                  .bytes = width * rows,
                                  .value = kt_call_number(call, details->pattern) };
    if (KT_LIKELY(!send(call, event)))
        return;
    if (details->has_array)
        refuse_array();
    else if (details->kind == KT_EVENT_COPY)
        record(call, KT_OPERATION_COPY, linear(event.address, event.source, width));
    else
        record(call, KT_OPERATION_MEMSET,
               (struct kt_transfer){ .address = event.address,
                                     .pitch = kt_call_number(call, details->pitch),
                                     .width = width,
                                     .height = rows,
                                     .depth = 1,
                                     .value = event.value,
                                     .element_size = details->element_size });
}

/* Returns the address of a copy's source or destination. A CUDA array has no address, so its handle
 * is used. */
static uint64_t end_of_copy(CUmemorytype type, const void *host, CUdeviceptr device, CUarray array,
                            uint64_t offset)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return (uintptr_t)array;
    return (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset;
}

/* The structs of 2D, 3D and peer copies have the same member names, so these macros serve them all.
 */
#define END(copy, side, rows_before)                                                               \
    end_of_copy((copy)->side##MemoryType, (copy)->side##Host, (copy)->side##Device,                \
                (copy)->side##Array,                                                               \
                ((rows_before) + (copy)->side##Y) * (copy)->side##Pitch + (copy)->side##XInBytes)
#define ROW_3D(copy)                                                                               \
    (struct kt_event_row)                                                                          \
    {                                                                                              \
        .kind = KT_EVENT_COPY, .address = END(copy, dst, (copy)->dstZ * (copy)->dstHeight),        \
        .source = END(copy, src, (copy)->srcZ * (copy)->srcHeight),                                \
        .bytes = (copy)->WidthInBytes * (copy)->Height * (copy)->Depth                             \
    }

#define HAS_ARRAY(copy)                                                                            \
    ((copy)->srcMemoryType == CU_MEMORYTYPE_ARRAY || (copy)->dstMemoryType == CU_MEMORYTYPE_ARRAY)
#define TRANSFER_3D(copy)                                                                          \
    (struct kt_transfer)                                                                           \
    {                                                                                              \
        .address = END(copy, dst, (copy)->dstZ * (copy)->dstHeight), .pitch = (copy)->dstPitch,    \
        .slice_pitch = (copy)->dstPitch * (copy)->dstHeight,                                       \
        .source = END(copy, src, (copy)->srcZ * (copy)->srcHeight),                                \
        .source_pitch = (copy)->srcPitch,                                                          \
        .source_slice_pitch = (copy)->srcPitch * (copy)->srcHeight, .width = (copy)->WidthInBytes, \
        .height = (copy)->Height, .depth = (copy)->Depth                                           \
    }

struct kt_event_row kt_transfer_row(const CUDA_MEMCPY3D *copy)
{
    return ROW_3D(copy);
}

void kt_transfer_record(const CUDA_MEMCPY3D *copy, const struct kt_launch *caller,
                        struct kt_pending_transfer **pending)
{
    if (HAS_ARRAY(copy))
        refuse_array();
    else
        kt_record_transfer(KT_OPERATION_COPY, &TRANSFER_3D(copy), caller, pending);
}

static const void *shaped_copy(const struct kt_api_call *call)
{
    const struct shaped_call *details = call->hook->details;
    return kt_call_pointer(call, details->copy);
}

static void record_shaped(struct kt_api_call *call, bool has_array, struct kt_transfer transfer)
{
    if (has_array)
        refuse_array();
    else
        record(call, KT_OPERATION_COPY, transfer);
}

static void enter_2d(struct kt_api_call *call)
{
    const CUDA_MEMCPY2D *copy = shaped_copy(call);
    if (!copy)
        return;
    struct kt_transfer transfer = { .address = END(copy, dst, 0),
                                    .pitch = copy->dstPitch,
                                    .source = END(copy, src, 0),
                                    .source_pitch = copy->srcPitch,
                                    .width = copy->WidthInBytes,
                                    .height = copy->Height,
                                    .depth = 1 };
    if (send(call, (struct kt_event_row){ .kind = KT_EVENT_COPY,
                                          .address = transfer.address,
                                          .source = transfer.source,
                                          .bytes = transfer.width * transfer.height }))
        record_shaped(call, HAS_ARRAY(copy), transfer);
}

static void enter_3d(struct kt_api_call *call)
{
    const CUDA_MEMCPY3D *copy = shaped_copy(call);
    if (copy && send(call, kt_transfer_row(copy)))
        record_shaped(call, HAS_ARRAY(copy), TRANSFER_3D(copy));
}

static void enter_3d_peer(struct kt_api_call *call)
{
    const CUDA_MEMCPY3D_PEER *copy = shaped_copy(call);
    if (copy && send(call, ROW_3D(copy)))
        record_shaped(call, HAS_ARRAY(copy), TRANSFER_3D(copy));
}

static void enter_batch(struct kt_api_call *call)
{
    const struct batch_call *details = call->hook->details;
    const CUdeviceptr *to = kt_call_pointer(call, details->destinations);
    const CUdeviceptr *from = kt_call_pointer(call, details->sources);
    const size_t *sizes = kt_call_pointer(call, details->sizes);
    if (!to || !from || !sizes || !kt_call_begin_work(call, kt_call_own_stream(call)))
        return;
    kt_link_lock();
    for (uint64_t i = 0; i < kt_call_number(call, details->count); i++)
        kt_call_put_event(call, &(struct kt_event_row){ .kind = KT_EVENT_COPY,
                                                        .address = to[i],
                                                        .source = from[i],
                                                        .bytes = sizes[i] });
    kt_link_unlock();
    for (uint64_t i = 0; kt_tracer.is_recording && i < kt_call_number(call, details->count); i++)
        record(call, KT_OPERATION_COPY, linear(to[i], from[i], sizes[i]));
}

static uint64_t element_size(const struct kt_copy_3d *copy)
{
    const struct kt_copy_operand *array =
        copy->source.type == KT_OPERAND_ARRAY ? &copy->source : &copy->destination;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    if (array->type != KT_OPERAND_ARRAY ||
        kt_cu.cuArray3DGetDescriptor(&shape, (CUarray)(uintptr_t)array->address) != CUDA_SUCCESS)
        return 1;
    struct kt_array_row one = { .width = 1, .format = shape.Format, .channels = shape.NumChannels };
    return kt_max(kt_array_shape(&one, 0).row_bytes, 1);
}

static void enter_3d_batch(struct kt_api_call *call)
{
    const struct shaped_call *details = call->hook->details;
    const struct kt_copy_3d *copies = shaped_copy(call);
    uint64_t count = details->count.size ? kt_call_number(call, details->count) : 1;
    if (!copies || !kt_call_begin_work(call, kt_call_own_stream(call)))
        return;
    /* The rows of a call must follow each other, and the driver cannot be asked under the lock. */
    uint64_t *sizes = calloc(count + 1, sizeof(*sizes));
    for (size_t i = 0; sizes && i < count; i++)
        sizes[i] = copies[i].width * copies[i].height * copies[i].depth * element_size(&copies[i]);
    kt_link_lock();
    for (size_t i = 0; i < count; i++)
        kt_call_put_event(call, &(struct kt_event_row){ .kind = KT_EVENT_COPY,
                                                        .address = copies[i].destination.address,
                                                        .source = copies[i].source.address,
                                                        .bytes = sizes ? sizes[i] : 0 });
    kt_link_unlock();
    free(sizes);
    if (kt_tracer.is_recording)
        kt_record_refuse(call->hook->name, "a recording holds no 3D copies of this call");
}

#define BLOCKING(function, ...)                                                                    \
    KT_HOOKS(function, _ptds, KT_HOOK_GATED | KT_HOOK_BLOCKS, __VA_ARGS__)
#define ASYNC(function, waits, ...)                                                                \
    KT_HOOKS(function, _ptsz, KT_HOOK_GATED | (waits),                                             \
             .stream = KT_PARAM(function##_params, hStream), __VA_ARGS__)
/* The asynchronous form of a call has the same parameters, followed by a stream. It can block only
 * on pageable memory, so it never blocks when all of its memory is ON_DEVICE. */
#define BOTH(blocking, async, ...)                                                                 \
    BLOCKING(blocking, __VA_ARGS__), ASYNC(async, KT_HOOK_MAY_BLOCK, __VA_ARGS__)
#define ON_DEVICE(blocking, async, ...)                                                            \
    BLOCKING(blocking, __VA_ARGS__), ASYNC(async, 0, __VA_ARGS__)

#define COPY(type, to, from, ...)                                                                  \
    .enter = enter_linear, .finish = end_recorded,                                                 \
    KT_DETAILS(linear_call, .kind = KT_EVENT_COPY, .element_size = 1,                              \
               .destination = KT_PARAM(type##_params, to),                                         \
               .source = KT_PARAM(type##_params, from),                                            \
               .count = KT_PARAM(type##_params, ByteCount), __VA_ARGS__)
#define ARRAY_COPY(type, to, from) COPY(type, to, from, .has_array = true)
#define SET(type, bytes, value, width, ...)                                                        \
    .enter = enter_linear, .finish = end_recorded,                                                 \
    KT_DETAILS(linear_call, .kind = KT_EVENT_MEMSET, .element_size = (bytes),                      \
               .destination = KT_PARAM(type##_params, dstDevice),                                  \
               .pattern = KT_PARAM(type##_params, value), .count = KT_PARAM(type##_params, width), \
               __VA_ARGS__)
#define SET_2D(type, bytes, value)                                                                 \
    SET(type, bytes, value, Width, .height = KT_PARAM(type##_params, Height),                      \
        .pitch = KT_PARAM(type##_params, dstPitch))
#define SHAPED(type, handler)                                                                      \
    .enter = (handler), .finish = end_recorded,                                                    \
    KT_DETAILS(shaped_call, .copy = KT_PARAM(type##_params, pCopy))
#define MEMBER(type, member) KT_PARAM(struct kt_##type##_params, member)
#define BATCH(stream_member)                                                                       \
    .enter = enter_batch, .finish = end_recorded, .stream = MEMBER(copy_batch, stream_member),     \
    KT_DETAILS(batch_call, .destinations = MEMBER(copy_batch, destinations),                       \
               .sources = MEMBER(copy_batch, sources), .sizes = MEMBER(copy_batch, sizes),         \
               .count = MEMBER(copy_batch, count))
#define BATCH_3D(type)                                                                             \
    .enter = enter_3d_batch, .stream = MEMBER(type, stream),                                       \
    KT_DETAILS(shaped_call, .copy = MEMBER(type, copies), .count = MEMBER(type, count))

static const struct kt_hook hooks[] = {
    BOTH(cuMemcpy, cuMemcpyAsync, COPY(cuMemcpy, dst, src)),
    ON_DEVICE(cuMemcpyPeer, cuMemcpyPeerAsync, COPY(cuMemcpyPeer, dstDevice, srcDevice)),
    BOTH(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, COPY(cuMemcpyHtoD_v2, dstDevice, srcHost)),
    BOTH(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, COPY(cuMemcpyDtoH_v2, dstHost, srcDevice)),
    ON_DEVICE(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, COPY(cuMemcpyDtoD_v2, dstDevice, srcDevice)),
    BOTH(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2, ARRAY_COPY(cuMemcpyHtoA_v2, dstArray, srcHost)),
    BOTH(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, ARRAY_COPY(cuMemcpyAtoH_v2, dstHost, srcArray)),
    BLOCKING(cuMemcpyDtoA_v2, ARRAY_COPY(cuMemcpyDtoA_v2, dstArray, srcDevice)),
    BLOCKING(cuMemcpyAtoD_v2, ARRAY_COPY(cuMemcpyAtoD_v2, dstDevice, srcArray)),
    BLOCKING(cuMemcpyAtoA_v2, ARRAY_COPY(cuMemcpyAtoA_v2, dstArray, srcArray)),
    BLOCKING(cuMemcpy2DUnaligned_v2, SHAPED(cuMemcpy2DUnaligned_v2, enter_2d)),
    BOTH(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, SHAPED(cuMemcpy2D_v2, enter_2d)),
    BOTH(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, SHAPED(cuMemcpy3D_v2, enter_3d)),
    BOTH(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, SHAPED(cuMemcpy3DPeer, enter_3d_peer)),
    ON_DEVICE(cuMemsetD8_v2, cuMemsetD8Async, SET(cuMemsetD8_v2, 1, uc, N)),
    ON_DEVICE(cuMemsetD16_v2, cuMemsetD16Async, SET(cuMemsetD16_v2, 2, us, N)),
    ON_DEVICE(cuMemsetD32_v2, cuMemsetD32Async, SET(cuMemsetD32_v2, 4, ui, N)),
    ON_DEVICE(cuMemsetD2D8_v2, cuMemsetD2D8Async, SET_2D(cuMemsetD2D8_v2, 1, uc)),
    ON_DEVICE(cuMemsetD2D16_v2, cuMemsetD2D16Async, SET_2D(cuMemsetD2D16_v2, 2, us)),
    ON_DEVICE(cuMemsetD2D32_v2, cuMemsetD2D32Async, SET_2D(cuMemsetD2D32_v2, 4, ui)),
    KT_NEWER_HOOKS(cuMemcpyBatchAsync, KT_HOOK_GATED, BATCH(stream)),
    KT_NEWER_HOOKS(cuMemcpyBatchAsync_v2, KT_HOOK_GATED, BATCH(stream_v2)),
    KT_NEWER_HOOKS(cuMemcpy3DBatchAsync, KT_HOOK_GATED, BATCH_3D(copy_3d_batch)),
    KT_NEWER_HOOKS(cuMemcpy3DBatchAsync_v2, KT_HOOK_GATED, BATCH_3D(copy_3d_batch_v2)),
    KT_NEWER_HOOKS(cuMemcpyWithAttributesAsync, KT_HOOK_GATED | KT_HOOK_MAY_BLOCK,
                   .stream = MEMBER(copy_with_attributes, stream), COPY(cuMemcpy, dst, src)),
    KT_NEWER_HOOKS(cuMemcpy3DWithAttributesAsync, KT_HOOK_GATED, .enter = enter_3d_batch,
                   .stream = MEMBER(copy_3d, stream),
                   KT_DETAILS(shaped_call, .copy = MEMBER(copy_3d, copy))),
};
KT_HOOK_TABLE(kt_transfer_hooks, hooks);
