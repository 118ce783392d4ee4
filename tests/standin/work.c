/* What each kind of operation does to memory, whether a stream or a graph runs it. */
#include <string.h>

#include "tests/standin/standin.h"

/* A kernel's arguments come as a table of pointers, or as one packed buffer in `extra`. */
static void *argument(const struct standin_work *work, size_t index)
{
    const CUDA_KERNEL_NODE_PARAMS_v3 *launch = &work->node.kernel;
    if (launch->extra)
        return (char *)launch->extra[1] + work->function->kernel->offsets[index];
    return launch->kernelParams[index];
}

static void *duplicate(const void *bytes, size_t size)
{
    return memcpy(standin_new(size), bytes, size);
}

void standin_keep(struct standin_work *work)
{
    if (work->node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
        const struct standin_kernel *kernel = work->function->kernel;
        void **table = standin_new(kernel->parameter_count * sizeof(void *));
        for (size_t i = 0; i < kernel->parameter_count; i++)
            table[i] = duplicate(argument(work, i), kernel->sizes[i]);
        work->node.kernel.kernelParams = table;
        work->node.kernel.extra = NULL;
    } else if (work->node.type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP) {
        CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 *batch = &work->node.memOp;
        batch->paramArray = duplicate(batch->paramArray, batch->count * sizeof(*batch->paramArray));
    }
}

static _Thread_local struct standin_conditions *conditions;

bool standin_set_condition(uint64_t handle, unsigned value)
{
    if (!conditions || handle - 1 >= conditions->count)
        return false;
    conditions->values[handle - 1] = value;
    return true;
}

static bool run_kernel(const struct standin_work *work)
{
    const CUDA_KERNEL_NODE_PARAMS_v3 *launch = &work->node.kernel;
    const struct standin_kernel *kernel = work->function->kernel;
    void *arguments[STANDIN_PARAMETER_LIMIT];
    CUlaunchConfig config = { .gridDimX = launch->gridDimX,
                              .gridDimY = launch->gridDimY,
                              .gridDimZ = launch->gridDimZ,
                              .blockDimX = launch->blockDimX,
                              .blockDimY = launch->blockDimY,
                              .blockDimZ = launch->blockDimZ,
                              .sharedMemBytes = launch->sharedMemBytes,
                              .hStream = work->stream };
    for (size_t i = 0; i < kernel->parameter_count; i++)
        arguments[i] = argument(work, i);
    conditions = work->conditions;
    return standin_run_kernel(kernel, &config, arguments);
}

/* One end of a copy. */
struct end {
    CUmemorytype type;
    struct standin_block block;
    size_t x, y, z;
};

static struct standin_block block_of(CUmemorytype type, const void *host, CUdeviceptr device,
                                     CUarray array, size_t pitch, size_t rows)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return standin_array_block(array);
    void *bytes = type == CU_MEMORYTYPE_HOST ? (void *)host : (void *)device;
    return (struct standin_block){ .bytes = bytes, .pitch = pitch, .rows = rows };
}

#define END(copy, side)                                                                            \
    (struct end)                                                                                   \
    {                                                                                              \
        .type = (copy)->side##MemoryType,                                                          \
        .block = block_of((copy)->side##MemoryType, (copy)->side##Host, (copy)->side##Device,      \
                          (copy)->side##Array, (copy)->side##Pitch, (copy)->side##Height),         \
        .x = (copy)->side##XInBytes, .y = (copy)->side##Y, .z = (copy)->side##Z                    \
    }

static CUpti_ActivityMemoryKind kind_of(struct end end)
{
    unsigned type;
    if (end.type == CU_MEMORYTYPE_ARRAY)
        return CUPTI_ACTIVITY_MEMORY_KIND_ARRAY;
    if (cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                              (CUdeviceptr)end.block.bytes) != CUDA_SUCCESS)
        return CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    return type == CU_MEMORYTYPE_DEVICE ? CUPTI_ACTIVITY_MEMORY_KIND_DEVICE
                                        : CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
}

CUpti_ActivityMemoryKind standin_source_kind(const CUDA_MEMCPY3D *copy)
{
    return kind_of(END(copy, src));
}

CUpti_ActivityMemoryKind standin_target_kind(const CUDA_MEMCPY3D *copy)
{
    return kind_of(END(copy, dst));
}

/* Only the bounds of arrays are checked. */
static bool fits(const struct end *end, const CUDA_MEMCPY3D *copy)
{
    return end->type != CU_MEMORYTYPE_ARRAY ||
           (end->x + copy->WidthInBytes <= end->block.pitch &&
            end->y + copy->Height <= end->block.rows && end->z + copy->Depth <= end->block.slices);
}

static unsigned char *row_of(const struct end *end, size_t y, size_t z)
{
    const struct standin_block *block = &end->block;
    return block->bytes + ((end->z + z) * block->rows + end->y + y) * block->pitch + end->x;
}

static bool run_copy(const CUDA_MEMCPY3D *copy)
{
    struct end from = END(copy, src), to = END(copy, dst);
    if (!fits(&from, copy) || !fits(&to, copy))
        return false;
    for (size_t z = 0; z < copy->Depth; z++)
        for (size_t y = 0; y < copy->Height; y++)
            memcpy(row_of(&to, y, z), row_of(&from, y, z), copy->WidthInBytes);
    return true;
}

static void run_memset(const CUDA_MEMSET_NODE_PARAMS_v2 *set)
{
    for (size_t y = 0; y < set->height; y++) {
        unsigned char *row = (unsigned char *)set->dst + y * set->pitch;
        if (set->elementSize == 1)
            memset(row, (int)set->value, set->width);
        else
            for (size_t x = 0; x < set->width; x++)
                memcpy(row + x * set->elementSize, &set->value, set->elementSize);
    }
}

/* The only memory operation that the stand-in knows is the write of 32 bits. */
static bool run_batch(const CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 *batch)
{
    for (unsigned i = 0; i < batch->count; i++) {
        const CUstreamBatchMemOpParams *operation = &batch->paramArray[i];
        if (operation->operation != CU_STREAM_MEM_OP_WRITE_VALUE_32)
            return false;
        *(uint32_t *)operation->writeValue.address = operation->writeValue.value;
    }
    return true;
}

bool standin_perform(const struct standin_work *work)
{
    const CUgraphNodeParams *node = &work->node;
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return run_kernel(work);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return run_copy(&node->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        run_memset(&node->memset);
        return true;
    case CU_GRAPH_NODE_TYPE_HOST:
        node->host.fn(node->host.userData);
        return true;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return run_batch(&node->memOp);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        standin_add_range(node->alloc.dptr, node->alloc.bytesize, CU_MEMORYTYPE_DEVICE);
        return true;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return standin_remove_ranges(node->free.dptr, 1) == CUDA_SUCCESS;
    default:
        return true;
    }
}
