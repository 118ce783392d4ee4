/* A stand-in for the static libcudart, as far as Thrust's sort and tests/apps/habits.cu need one.
 * Its kernels compute nothing, so it serves to test what a program's host side does. */
#include <cuda_runtime_api.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/standin/standin.h"

static cudaError_t last_error;
static CUfunction only_kernel;

/* The driver's call is never a tail call, so that the runtime function's frame is on the stack, as
 * it is with the real runtime. */
#define CALLS(function, call, ...)                                                                 \
    cudaError_t function(__VA_ARGS__)                                                              \
    {                                                                                              \
        start();                                                                                   \
        cudaError_t result = (cudaError_t)(call);                                                  \
        last_error = result ? result : last_error;                                                 \
        return result;                                                                             \
    }
#define DEVICE(pointer) ((CUdeviceptr)(pointer))

static void start(void)
{
    CUcontext context;
    CUmodule module;
    if (standin_context())
        return;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuModuleLoadData(&module, "no cubin");
    cuModuleGetFunction(&only_kernel, module, "_Z7nothingv");
}

/* This replaces libc's function, for the stand-in and ktrace alike. Advice weighs a cost against
 * the length of its loop, which would otherwise include any time that the program was descheduled.
 */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    const uint64_t second = 1000000000;
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (status == 0 && clock == CLOCK_REALTIME) {
        uint64_t now =
            standin_without_stalls((uint64_t)time->tv_sec * second + (uint64_t)time->tv_nsec);
        *time = (struct timespec){ (time_t)(now / second), (long)(now % second) };
    }
    return status;
}

static CUresult launch(cudaStream_t stream)
{
    return cuLaunchKernel(only_kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){ NULL }, NULL);
}

static int attribute_of(enum cudaDeviceAttr what)
{
    return what == cudaDevAttrComputeCapabilityMajor   ? 9
           : what == cudaDevAttrComputeCapabilityMinor ? 0
           : what == cudaDevAttrMaxGridDimX            ? INT32_MAX
                                                       : 128;
}

CALLS(cudaMalloc, cuMemAlloc((CUdeviceptr *)out, size), void **out, size_t size)
CALLS(cudaFree, cuMemFree(DEVICE(address)), void *address)
CALLS(cudaMallocHost, cuMemHostAlloc(out, size, 0), void **out, size_t size)
CALLS(cudaHostAlloc, cuMemHostAlloc(out, size, flags), void **out, size_t size, unsigned flags)
CALLS(cudaFreeHost, cuMemFreeHost(address), void *address)
CALLS(cudaMallocAsync, cuMemAllocAsync((CUdeviceptr *)out, size, stream), void **out, size_t size,
      cudaStream_t stream)
CALLS(cudaFreeAsync, cuMemFreeAsync(DEVICE(address), stream), void *address, cudaStream_t stream)
CALLS(cudaMemcpy,
      kind == cudaMemcpyHostToDevice ? cuMemcpyHtoD(DEVICE(to), from, size)
                                     : cuMemcpyDtoH(to, DEVICE(from), size),
      void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
CALLS(cudaMemcpyAsync,
      kind == cudaMemcpyHostToDevice ? cuMemcpyHtoDAsync(DEVICE(to), from, size, stream)
                                     : cuMemcpyDtoHAsync(to, DEVICE(from), size, stream),
      void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream)
CALLS(cudaMemsetAsync, cuMemsetD8Async(DEVICE(to), (unsigned char)value, size, stream), void *to,
      int value, size_t size, cudaStream_t stream)
CALLS(cudaStreamSynchronize, cuStreamSynchronize(stream), cudaStream_t stream)
CALLS(cudaDeviceSynchronize, cuCtxSynchronize(), void)
CALLS(cudaFuncSetCacheConfig, cuFuncSetCacheConfig(only_kernel, (CUfunc_cache)config),
      const void *function, enum cudaFuncCache config)
CALLS(cudaLaunchKernel, launch(stream), const void *function, dim3 grid, dim3 block,
      void **arguments, size_t shared, cudaStream_t stream)
CALLS(cudaLaunchKernelExC, launch(config->stream), const cudaLaunchConfig_t *config,
      const void *function, void **arguments)

CALLS(cudaSetDevice, device ? cudaErrorInvalidDevice : cudaSuccess, int device)
CALLS(cudaGetDevice, (*out = 0, cudaSuccess), int *out)
CALLS(cudaGetDeviceCount, (*out = 1, cudaSuccess), int *out)
CALLS(cudaDeviceGetAttribute, (*out = attribute_of(what), cudaSuccess), int *out,
      enum cudaDeviceAttr what, int device)
CALLS(cudaFuncGetAttributes,
      (*out = (struct cudaFuncAttributes){ .ptxVersion = 90, .binaryVersion = 90 }, cudaSuccess),
      struct cudaFuncAttributes *out, const void *function)
CALLS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (*out = 2, cudaSuccess), int *out,
      const void *function, int block, size_t shared, unsigned flags)

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    const char *name;
    cuGetErrorName((CUresult)error, &name);
    return name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return cudaGetErrorName(error);
}

/* The code that nvcc generates calls these functions, so they must have its reserved names. */
// NOLINTBEGIN(bugprone-reserved-identifier)
#define IGNORED(function)                                                                          \
    long function(void)                                                                            \
    {                                                                                              \
        return 0;                                                                                  \
    }
IGNORED(__cudaRegisterFatBinary)
IGNORED(__cudaRegisterFatBinaryEnd)
IGNORED(__cudaUnregisterFatBinary)
IGNORED(__cudaRegisterFunction)
IGNORED(__cudaRegisterVar)
IGNORED(__cudaInitModule)
IGNORED(__cudaGetKernel)

static cudaStream_t next_stream;
CALLS(__cudaPushCallConfiguration, (next_stream = stream, cudaSuccess), dim3 grid, dim3 block,
      size_t shared, cudaStream_t stream)
CALLS(__cudaPopCallConfiguration, (*stream = next_stream, cudaSuccess), dim3 *grid, dim3 *block,
      size_t *shared, cudaStream_t *stream)
CALLS(__cudaLaunchKernel, launch(stream), void *kernel, dim3 grid, dim3 block, void **arguments,
      size_t shared, cudaStream_t stream)
// NOLINTEND(bugprone-reserved-identifier)
