#include "tracer/graphs/node_launch.h"

#include "common/util/embedded.h"
#include "tracer/core/own_kernels.h"

#define THREADS 256
#define BLOCK_LIMIT 2048

/* The build generates this from node_kernel.cu. */
extern const struct kt_embedded kt_node_kernel_files[];

int kt_node_kernel_load(struct kt_context *context, struct kt_error *err)
{
    struct kt_own_memory *memory = &context->own_memory;
    CUfunction kernel;
    kt_own_memory_divert_driver(memory);
    bool is_loaded =
        KT_CU(err, cuEventCreate, &context->node_memory_done, CU_EVENT_DISABLE_TIMING) == 0 &&
        kt_own_memory_device(memory, 2 * KT_NODE_MEMORY_HALF, &context->node_memory, err) == 0 &&
        kt_own_memory_load_kernel(memory, kt_node_kernel_files[0].bytes, KT_NODE_KERNEL, &kernel,
                                  err) == 0;
    kt_own_memory_end_diversion(memory);
    if (!is_loaded)
        return -1;
    context->node_kernel = kernel;
    return 0;
}

int kt_node_kernel_queue(const struct kt_context *context, const struct kt_node_job *job,
                         CUstream stream, struct kt_error *err)
{
    unsigned blocks = (unsigned)kt_min(job->width * job->height / THREADS + 1, BLOCK_LIMIT);
    return KT_CU(err, cuLaunchKernel, context->node_kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream,
                 (void *[]){ (void *)job }, NULL);
}
