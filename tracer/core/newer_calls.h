/* The calls that CUDA 12.4's headers lack. Every build takes their ids and parameters from here, so
 * that it follows whatever the application's CUPTI reports, whichever toolkit it was built with.
 * An id never changes. tests/unit/tracer/newer_calls.c compares all this with NVIDIA's headers. */
#ifndef KT_NEWER_CALLS_H
#define KT_NEWER_CALLS_H

#include "tracer/core/hooks.h"

/* Each name is pasted or quoted at once, before cuda.h can rename it. */
/* clang-format off */
#define KT_NEWER_CALLS(X) \
    X(cuCtxRecordEvent, 755) X(cuCtxCreate_v4, 757) X(cuGreenCtxStreamCreate, 758) \
    X(cuMemBatchDecompressAsync, 761) X(cuMemBatchDecompressAsync_ptsz, 762) \
    X(cuMemcpyBatchAsync, 776) X(cuMemcpyBatchAsync_ptsz, 777) \
    X(cuMemcpy3DBatchAsync, 778) X(cuMemcpy3DBatchAsync_ptsz, 779) \
    X(cuEventElapsedTime_v2, 780) X(cuStreamBeginCaptureToCig, 783) \
    X(cuMemDiscardBatchAsync, 789) X(cuMemDiscardBatchAsync_ptsz, 790) \
    X(cuMemDiscardAndPrefetchBatchAsync, 791) X(cuMemDiscardAndPrefetchBatchAsync_ptsz, 792) \
    X(cuMemcpyBatchAsync_v2, 796) X(cuMemcpyBatchAsync_v2_ptsz, 797) \
    X(cuMemcpy3DBatchAsync_v2, 798) X(cuMemcpy3DBatchAsync_v2_ptsz, 799) \
    X(cuCtxSynchronize_v2, 800) X(cuStreamBeginCaptureToCig_ptsz, 814) \
    X(cuStreamEndCaptureToCig, 815) X(cuStreamEndCaptureToCig_ptsz, 816) \
    X(cuMulticastBindMem_v2, 820) X(cuMulticastBindAddr_v2, 821) \
    X(cuLaunchHostFunc_v2, 831) X(cuLaunchHostFunc_v2_ptsz, 832) \
    X(cuMemcpyWithAttributesAsync, 837) X(cuMemcpyWithAttributesAsync_ptsz, 838) \
    X(cuMemcpy3DWithAttributesAsync, 839) X(cuMemcpy3DWithAttributesAsync_ptsz, 840) \
    X(cuStreamBeginRecaptureToGraph, 846) X(cuStreamBeginRecaptureToGraph_ptsz, 847) \
    X(cuGraphAddNode_v3, 863)
/* clang-format on */

#define KT_CALL_ID(function, id) KT_CALL_##function = (id),
enum { KT_NEWER_CALLS(KT_CALL_ID) };
#undef KT_CALL_ID

/* These are to such calls what KT_HOOK() and KT_HOOKS() are to the others. */
#define KT_NEWER_HOOK(function, ...)                                                               \
    {                                                                                              \
        .id = KT_CALL_##function, .name = #function, __VA_ARGS__                                   \
    }
#define KT_NEWER_HOOKS(function, hook_flags, ...)                                                  \
    KT_HOOK_PAIR(KT_CALL_##function, KT_CALL_##function##_ptsz, #function, "_ptsz", hook_flags,    \
                 __VA_ARGS__)

/* Attributes of a device, from CUDA 13.5. */
enum { KT_HAS_UNICAST_ENDPOINTS = 153, KT_HAS_MULTICAST_ENDPOINTS = 154 };

/* A call whose parameters begin like those of an older call uses that one's struct. */

struct kt_green_stream_params {
    CUstream *stream;
    CUgreenCtx context;
    unsigned flags;
};

struct kt_elapsed_time_params {
    float *milliseconds;
    CUevent start, end;
};

struct kt_copy_with_attributes_params {
    cuMemcpy_params copy;
    const void *attributes;
    CUstream stream;
};

struct kt_copy_batch_params {
    const CUdeviceptr *destinations, *sources;
    const size_t *sizes;
    size_t count;
    const void *attributes, *attribute_indices;
    size_t attribute_count;
    union {
        CUstream stream_v2;
        size_t *failed_index;
    };
    CUstream stream;
};

/* CUmemcpy3DOperand */
struct kt_copy_operand {
    enum { KT_OPERAND_POINTER = 1, KT_OPERAND_ARRAY } type;
    uint64_t address; /* or the array's handle */
    size_t layout[3];
};

/* CUDA_MEMCPY3D_BATCH_OP */
struct kt_copy_3d {
    struct kt_copy_operand source, destination;
    size_t width, height, depth; /* in elements, which are bytes unless an operand is an array */
    unsigned access_order, flags;
};

struct kt_copy_3d_params {
    const struct kt_copy_3d *copy;
    unsigned long long flags;
    CUstream stream;
};

struct kt_copy_3d_batch_params {
    size_t count;
    const struct kt_copy_3d *copies;
    size_t *failed_index;
    unsigned long long flags;
    CUstream stream;
};

struct kt_copy_3d_batch_v2_params {
    size_t count;
    const struct kt_copy_3d *copies;
    unsigned long long flags;
    CUstream stream;
};

/* For decompressing and for discarding. */
struct kt_memory_batch_params {
    uint64_t unread[4];
    CUstream stream;
};

struct kt_discard_and_prefetch_params {
    uint64_t unread[7];
    CUstream stream;
};

/* What sharing CUPTI takes: CUpti_SubscriberParams, and CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK. */
#define KT_FIRST_SHARED_CUPTI 130300
#define KT_TIMESTAMP_CALLBACK_ATTRIBUTE 22
struct kt_subscriber_params {
    size_t size;
    const char *name;
    char *earlier_name;
    size_t earlier_name_size;
    uint8_t allows_others, padding[7];
};

#endif
