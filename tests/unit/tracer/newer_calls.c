/* Compiles only if ktrace's copies of what newer CUDA declares agree with the newest headers.
 * .ci/headers gives it those. */
#include "tracer/core/newer_calls.h"

#if CUDA_VERSION >= 13050
#define SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours " is " #theirs);
#define SAME_ID(function, id) SAME(id, CUPTI_DRIVER_TRACE_CBID_##function)
KT_NEWER_CALLS(SAME_ID)
SAME(KT_HAS_UNICAST_ENDPOINTS, CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED)
SAME(KT_HAS_MULTICAST_ENDPOINTS, CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_MULTICAST_SUPPORTED)

#define AT(type, member, their_type, their_member)                                                 \
    SAME(offsetof(type, member), offsetof(their_type, their_member))
#define OWN(name, member, function, their_member)                                                  \
    AT(struct kt_##name##_params, member, function##_params, their_member)
#define LIKE(older, member, function, their_member)                                                \
    AT(older##_params, member, function##_params, their_member)

/* clang-format off */
OWN(green_stream, stream, cuGreenCtxStreamCreate, phStream)
OWN(green_stream, flags, cuGreenCtxStreamCreate, flags)
OWN(elapsed_time, end, cuEventElapsedTime, hEnd)
OWN(elapsed_time, end, cuEventElapsedTime_v2, hEnd)
OWN(copy_with_attributes, stream, cuMemcpyWithAttributesAsync, hStream)
LIKE(cuMemcpy, dst, cuMemcpyWithAttributesAsync, dst)
LIKE(cuMemcpy, src, cuMemcpyWithAttributesAsync, src)
LIKE(cuMemcpy, ByteCount, cuMemcpyWithAttributesAsync, size)
OWN(copy_batch, destinations, cuMemcpyBatchAsync, dsts)
OWN(copy_batch, sources, cuMemcpyBatchAsync, srcs)
OWN(copy_batch, sizes, cuMemcpyBatchAsync, sizes)
OWN(copy_batch, count, cuMemcpyBatchAsync, count)
OWN(copy_batch, stream, cuMemcpyBatchAsync, hStream)
OWN(copy_batch, count, cuMemcpyBatchAsync_v2, count)
OWN(copy_batch, stream_v2, cuMemcpyBatchAsync_v2, hStream)
OWN(copy_3d, copy, cuMemcpy3DWithAttributesAsync, op)
OWN(copy_3d, stream, cuMemcpy3DWithAttributesAsync, hStream)
OWN(copy_3d_batch, copies, cuMemcpy3DBatchAsync, opList)
OWN(copy_3d_batch, stream, cuMemcpy3DBatchAsync, hStream)
OWN(copy_3d_batch_v2, copies, cuMemcpy3DBatchAsync_v2, opList)
OWN(copy_3d_batch_v2, stream, cuMemcpy3DBatchAsync_v2, hStream)
OWN(memory_batch, stream, cuMemBatchDecompressAsync, stream)
OWN(memory_batch, stream, cuMemDiscardBatchAsync, hStream)
OWN(discard_and_prefetch, stream, cuMemDiscardAndPrefetchBatchAsync, hStream)
LIKE(cuGreenCtxRecordEvent, hEvent, cuCtxRecordEvent, hEvent)
LIKE(cuLaunchHostFunc, hStream, cuLaunchHostFunc_v2, hStream)
LIKE(cuStreamBeginCapture, hStream, cuStreamBeginRecaptureToGraph, hStream)
LIKE(cuStreamBeginCapture, hStream, cuStreamBeginCaptureToCig, hStream)
LIKE(cuStreamEndCapture, hStream, cuStreamEndCaptureToCig, hStream)
LIKE(cuGraphAddNode_v2, hGraph, cuGraphAddNode_v3, hGraph)
LIKE(cuGraphAddNode_v2, nodeParams, cuGraphAddNode_v3, nodeParams)
LIKE(cuMulticastBindMem, mcHandle, cuMulticastBindMem_v2, mcHandle)
LIKE(cuMulticastBindMem, mcHandle, cuMulticastBindAddr_v2, mcHandle)

SAME(sizeof(struct kt_copy_3d), sizeof(CUDA_MEMCPY3D_BATCH_OP))
AT(struct kt_copy_3d, source.address, CUDA_MEMCPY3D_BATCH_OP, src.op.ptr.ptr)
AT(struct kt_copy_3d, destination.address, CUDA_MEMCPY3D_BATCH_OP, dst.op.array.array)
AT(struct kt_copy_3d, width, CUDA_MEMCPY3D_BATCH_OP, extent.width)
SAME(KT_OPERAND_ARRAY, CU_MEMCPY_OPERAND_TYPE_ARRAY)
SAME(sizeof(CUpti_ActivityMemcpy5), offsetof(CUpti_ActivityMemcpy6, copyCount))

SAME(KT_PREFERRED_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION)
SAME(KT_PREFERRED_CARVEOUT, CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
SAME(KT_NVLINK_SCHEDULING, CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING)
SAME(KT_PORTABLE_CLUSTER_MODE, CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE)
SAME(KT_SHARED_MEMORY_MODE, CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE)
SAME(KT_FUNCTION_SHARED_MEMORY_MODE, CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE)
SAME(KT_FUNCTION_ATTRIBUTE_COUNT, CU_FUNC_ATTRIBUTE_MAX)

SAME(sizeof(struct kt_subscriber_params), CUpti_SubscriberParams_STRUCT_SIZE)
AT(struct kt_subscriber_params, name, CUpti_SubscriberParams, subscriberName)
AT(struct kt_subscriber_params, allows_others, CUpti_SubscriberParams, allowMultipleSubscribers)
SAME(KT_TIMESTAMP_CALLBACK_ATTRIBUTE, CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK)
/* clang-format on */

_Static_assert(CUPTI_DRIVER_TRACE_CBID_SIZE <= KT_CALL_LIMIT, "every id has its place");
#endif
