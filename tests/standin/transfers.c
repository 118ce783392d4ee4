/* The calls that copy and set memory. Each describes its work as a graph's node would. */
#include "tests/standin/standin.h"

enum waiting { ASYNCHRONOUS, BLOCKING };

static CUresult submit_copy(const CUDA_MEMCPY3D *copy, CUstream stream, enum waiting waiting)
{
    struct standin_work work = { .node = { .type = CU_GRAPH_NODE_TYPE_MEMCPY,
                                           .memcpy.copyParams = *copy } };
    CUresult result = standin_submit(stream, &work);
    if (result != CUDA_SUCCESS || standin_is_capturing(stream))
        return result;
    /* The caller may use its pageable memory as soon as the call returns. */
    if (waiting == BLOCKING || standin_target_kind(copy) == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE)
        standin_synchronize(standin_end_of_stream(stream));
    else if (standin_source_kind(copy) == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE)
        standin_await(standin_end_of_stream(stream));
    return standin_fault();
}

static CUresult submit_linear(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream,
                              enum waiting waiting)
{
    CUDA_MEMCPY3D copy = { .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = to,
                           .WidthInBytes = size,
                           .Height = 1,
                           .Depth = 1 };
    return submit_copy(&copy, stream, waiting);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
    TRACED(cuMemcpyHtoD_v2, to, from, size);
    RETURN(submit_linear(to, (CUdeviceptr)from, size, NULL, BLOCKING));
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    TRACED(cuMemcpyDtoH_v2, to, from, size);
    RETURN(submit_linear((CUdeviceptr)to, from, size, NULL, BLOCKING));
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    TRACED(cuMemcpyHtoDAsync_v2, to, from, size, stream);
    RETURN(submit_linear(to, (CUdeviceptr)from, size, stream, ASYNCHRONOUS));
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    TRACED(cuMemcpyDtoHAsync_v2, to, from, size, stream);
    RETURN(submit_linear((CUdeviceptr)to, from, size, stream, ASYNCHRONOUS));
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    TRACED(cuMemcpyAsync, to, from, size, stream);
    RETURN(submit_linear(to, from, size, stream, ASYNCHRONOUS));
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy)
{
    TRACED(cuMemcpy3D_v2, copy);
    RETURN(submit_copy(copy, NULL, BLOCKING));
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    TRACED(cuMemcpy3DAsync_v2, copy, stream);
    RETURN(submit_copy(copy, stream, ASYNCHRONOUS));
}

static CUresult submit_memset(CUdeviceptr to, size_t pitch, unsigned value, unsigned element_size,
                              size_t width, size_t height, CUstream stream)
{
    struct standin_work work = { .node = { .type = CU_GRAPH_NODE_TYPE_MEMSET,
                                           .memset = { .dst = to,
                                                       .pitch = pitch,
                                                       .value = value,
                                                       .elementSize = element_size,
                                                       .width = width,
                                                       .height = height } } };
    return standin_submit(stream, &work);
}

#define MEMSETS(bits)                                                                              \
    CUresult cuMemsetD##bits##Async(CUdeviceptr to, uint##bits##_t value, size_t count,            \
                                    CUstream stream)                                               \
    {                                                                                              \
        TRACED(cuMemsetD##bits##Async, to, value, count, stream);                                  \
        RETURN(submit_memset(to, 0, value, sizeof(value), count, 1, stream));                      \
    }                                                                                              \
    CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, uint##bits##_t value,          \
                                      size_t width, size_t height, CUstream stream)                \
    {                                                                                              \
        TRACED(cuMemsetD2D##bits##Async, to, pitch, value, width, height, stream);                 \
        RETURN(submit_memset(to, pitch, value, sizeof(value), width, height, stream));             \
    }

MEMSETS(8)
MEMSETS(16)
MEMSETS(32)

CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned count,
                               CUstreamBatchMemOpParams *operations, unsigned flags)
{
    TRACED(cuStreamBatchMemOp_v2, stream, count, operations, flags);
    struct standin_work work = { .node = {
                                     .type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
                                     .memOp = { .count = count, .paramArray = operations } } };
    RETURN(standin_submit(stream, &work));
}
