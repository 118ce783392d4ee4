/* Devices, contexts, modules, streams and launches. There are two devices. */
#include <dlfcn.h>
#include <elf.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/standin/standin.h"

#define DEVICES 2

static struct CUctx_st contexts[DEVICES];
static _Thread_local CUcontext stack[8];
static _Thread_local size_t top;
static atomic_uint last_handle = 2;

/* A function's handle is its kernel's entry, and every function's module is the one last loaded. */
static CUmodule modules[DEVICES];

CUcontext standin_context(void)
{
    return stack[top];
}

CUresult standin_fault(void)
{
    return stack[top] ? stack[top]->fault : CUDA_ERROR_INVALID_CONTEXT;
}

static void *new_handle(void)
{
    return (void *)(uintptr_t)++last_handle;
}

CUresult cuInit(unsigned flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialise)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    if (initialise)
        initialise();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
            : error == CUDA_ERROR_INVALID_VALUE ? "CUDA_ERROR_INVALID_VALUE"
                                                : "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, (size_t)size, "stand-in %d", device);
    return CUDA_SUCCESS;
}

/* Calls that only hand out a value. */
#define GIVES(function, value, ...)                                                                \
    CUresult function(__VA_ARGS__)                                                                 \
    {                                                                                              \
        *out = (value);                                                                            \
        return CUDA_SUCCESS;                                                                       \
    }

GIVES(cuDriverGetVersion, CUDA_VERSION, int *out)
GIVES(cuDeviceGetCount, DEVICES, int *out)
GIVES(cuDeviceTotalMem_v2, (size_t)1 << 30, size_t *out, CUdevice device)
GIVES(cuDeviceGet, ordinal, CUdevice *out, int ordinal)
GIVES(cuDeviceGetAttribute, what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0, int *out,
      CUdevice_attribute what, CUdevice device)
GIVES(cuCtxGetCurrent, stack[top], CUcontext *out)
GIVES(cuCtxGetDevice, stack[top]->device, CUdevice *out)
GIVES(cuCtxPopCurrent_v2, stack[top--], CUcontext *out)
GIVES(cuStreamCreate, new_handle(), CUstream *out, unsigned flags)
GIVES(cuStreamGetCtx, stack[top], CUstream stream, CUcontext *out)
GIVES(cuStreamIsCapturing, CU_STREAM_CAPTURE_STATUS_NONE, CUstream stream,
      CUstreamCaptureStatus *out)
GIVES(cuThreadExchangeStreamCaptureMode, CU_STREAM_CAPTURE_MODE_GLOBAL, CUstreamCaptureMode *out)
GIVES(cuEventCreate, new_handle(), CUevent *out, unsigned flags)
GIVES(cuFuncGetName, ((const struct standin_kernel *)function)->name, const char **out,
      CUfunction function)
GIVES(cuFuncGetModule, modules[stack[top]->device], CUmodule *out, CUfunction function)
GIVES(cuFuncGetAttribute, 0, int *out, CUfunction_attribute what, CUfunction function)

/* Calls that have nothing to wait for, since all work is done at once. */
#define AT_ONCE(function, ...)                                                                     \
    CUresult function(__VA_ARGS__)                                                                 \
    {                                                                                              \
        return standin_fault();                                                                    \
    }

AT_ONCE(cuEventRecord, CUevent event, CUstream stream)
AT_ONCE(cuCtxRecordEvent, CUcontext context, CUevent event)
AT_ONCE(cuFuncSetAttribute, CUfunction function, CUfunction_attribute what, int value)
AT_ONCE(cuEventQuery, CUevent event)
AT_ONCE(cuEventSynchronize, CUevent event)

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    return CUDA_SUCCESS; /* only the timer's is ever queued, to hold a stream that does not run
                            ahead */
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    *milliseconds = 1;
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function)
{
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    TRACED(cuStreamSynchronize, stream);
    standin_drain();
    RETURN(standin_fault());
}

CUresult cuCtxSynchronize(void)
{
    struct standin_frame frame = standin_enter(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, NULL);
    standin_drain();
    RETURN(standin_fault());
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    static CUfunc_cache current;
    TRACED(cuFuncSetCacheConfig, function, config);
    if (config != current)
        standin_slow_call();
    current = config;
    RETURN(CUDA_SUCCESS);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    stack[top] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    stack[++top] = context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device)
{
    TRACED(cuDevicePrimaryCtxRetain, out, device);
    *out = &contexts[device];
    if (!contexts[device].alive) {
        contexts[device] =
            (struct CUctx_st){ .id = ++last_handle, .device = device, .alive = true };
        standin_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, *out, NULL);
    }
    RETURN(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    TRACED(cuDevicePrimaryCtxReset_v2, device);
    standin_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &contexts[device], NULL);
    contexts[device].alive = false;
    RETURN(CUDA_SUCCESS);
}

CUresult cuModuleLoadData(CUmodule *out, const void *image)
{
    TRACED(cuModuleLoadData, out, image);
    const Elf64_Ehdr *elf = image;
    *out = new_handle();
    if (memcmp(image, ELFMAG, SELFMAG) == 0) { /* anything else is ktrace's own fatbin */
        size_t sections = elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize;
        size_t segments = elf->e_phoff + (size_t)elf->e_phnum * elf->e_phentsize;
        CUpti_ModuleResourceData module = { (uint32_t)(uintptr_t)*out,
                                            sections > segments ? sections : segments, image };
        modules[stack[top]->device] = *out;
        standin_reset_variables();
        standin_note_edit(*out, image, module.cubinSize);
        standin_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, stack[top], &module);
    }
    RETURN(CUDA_SUCCESS);
}

CUresult cuModuleUnload(CUmodule module)
{
    TRACED(cuModuleUnload, module);
    standin_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, stack[top],
                     &(CUpti_ModuleResourceData){ .moduleId = (uint32_t)(uintptr_t)module });
    RETURN(CUDA_SUCCESS);
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    const char *too_large = getenv("STANDIN_NO_ROOM_FOR");
    if (too_large && strcmp(too_large, name) == 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *out = (CUfunction)standin_edited(module, standin_find_kernel(name));
    return *out ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleEnumerateFunctions(CUfunction *out, unsigned count, CUmodule module)
{
    for (size_t i = 0; standin_kernel_at(i) && count; i++)
        if ((*out = (CUfunction)standin_edited(module, standin_kernel_at(i))))
            out++, count--;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module)
{
    *count = 0;
    for (size_t i = 0; standin_kernel_at(i); i++)
        *count += standin_edited(module, standin_kernel_at(i)) != NULL;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    CUdeviceptr unwanted_address;
    size_t unwanted_size;
    bool found = standin_find_variable(name, address ? address : &unwanted_address,
                                       size ? size : &unwanted_size);
    return found ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    const struct standin_kernel *kernel = (const struct standin_kernel *)function;
    if (index >= kernel->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = kernel->offsets[index];
    *size = kernel->sizes[index];
    return CUDA_SUCCESS;
}

static CUresult launch(CUfunction function, const CUlaunchConfig *config, void **arguments,
                       void **extra)
{
    const struct standin_kernel *kernel = (const struct standin_kernel *)function;
    void *unpacked[8];
    uint64_t start = standin_now();
    if (standin_fault() || !config->gridDimX || config->blockDimX > 1024)
        return standin_fault() ? standin_fault() : CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; extra && i < kernel->parameter_count; i++)
        unpacked[i] = (char *)extra[1] + kernel->offsets[i];
    if (kernel->run(config, extra ? unpacked : arguments))
        standin_record_kernel(start, kernel->name, config);
    else
        stack[top]->fault = CUDA_ERROR_ILLEGAL_ADDRESS; /* the next call reports it */
    return CUDA_SUCCESS;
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
