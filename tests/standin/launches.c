/* The calls that launch a kernel or a host function. */
#include <limits.h>

#include "common/util/base.h"
#include "tests/standin/standin.h"

#define LARGEST_BLOCK 1024

static CUresult launch(CUfunction handle, const CUlaunchConfig *config, void **arguments,
                       void **extra)
{
    if (standin_fault())
        return standin_fault();
    struct standin_work work = { .node = { .type = CU_GRAPH_NODE_TYPE_KERNEL,
                                           .kernel = { .func = handle,
                                                       .gridDimX = config->gridDimX,
                                                       .gridDimY = config->gridDimY,
                                                       .gridDimZ = config->gridDimZ,
                                                       .blockDimX = config->blockDimX,
                                                       .blockDimY = config->blockDimY,
                                                       .blockDimZ = config->blockDimZ,
                                                       .sharedMemBytes = config->sharedMemBytes,
                                                       .kernelParams = arguments,
                                                       .extra = extra } },
                                 .function = standin_resolve(handle, standin_context()) };
    int allowed = work.function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES];
    /* CUDA 13.2's mode of shared memory lifts that limit, for a launch or for its function. */
    for (unsigned i = 0; i < config->numAttrs; i++)
        allowed =
            config->attrs[i].id == 18 && config->attrs[i].value.cooperative ? INT_MAX : allowed;
    allowed = work.function->attributes[17] ? INT_MAX : allowed;
    if (!config->gridDimX || config->blockDimX > LARGEST_BLOCK ||
        config->sharedMemBytes > kt_max((unsigned)allowed, 48 * KT_KIB))
        return CUDA_ERROR_INVALID_VALUE;
    work.attribute_count = (unsigned)kt_min(config->numAttrs, KT_COUNT(work.attributes));
    for (unsigned i = 0; i < work.attribute_count; i++)
        work.attributes[i] = config->attrs[i];
    return standin_submit(config->hStream, &work);
}

#define SHAPE                                                                                      \
    unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared, \
        CUstream stream
#define CONFIG gx, gy, gz, bx, by, bz, shared, stream

CUresult cuLaunchKernel(CUfunction function, SHAPE, void **arguments, void **extra)
{
    TRACED(cuLaunchKernel, function, CONFIG, arguments, extra);
    RETURN(launch(function, &(CUlaunchConfig){ CONFIG, NULL, 0 }, arguments, extra));
}

CUresult cuLaunchKernel_ptsz(CUfunction function, SHAPE, void **arguments, void **extra)
{
    TRACED(cuLaunchKernel_ptsz, function, CONFIG, arguments, extra);
    RETURN(launch(function, &(CUlaunchConfig){ CONFIG, NULL, 0 }, arguments, extra));
}

CUresult cuLaunchCooperativeKernel(CUfunction function, SHAPE, void **arguments)
{
    TRACED(cuLaunchCooperativeKernel, function, CONFIG, arguments);
    RETURN(launch(function, &(CUlaunchConfig){ CONFIG, NULL, 0 }, arguments, NULL));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    TRACED(cuLaunchKernelEx, config, function, arguments, extra);
    RETURN(launch(function, config, arguments, extra));
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    TRACED(cuLaunchHostFunc, stream, function, data);
    struct standin_work work = { .node = { .type = CU_GRAPH_NODE_TYPE_HOST,
                                           .host = { .fn = function, .userData = data } } };
    RETURN(standin_refuses(__func__) ? CUDA_ERROR_UNKNOWN : standin_submit(stream, &work));
}
