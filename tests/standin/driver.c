/* Initialisation, devices and contexts. There are two devices, with one context each. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/standin/standin.h"

static struct CUctx_st contexts[STANDIN_DEVICES];
static _Thread_local CUcontext stack[8];
static _Thread_local size_t top;
static atomic_uint last_id = 2; /* 1 and 2 are the handles of the default streams */

CUcontext standin_context(void)
{
    return stack[top];
}

CUresult standin_fault(void)
{
    return stack[top] ? stack[top]->fault : CUDA_ERROR_INVALID_CONTEXT;
}

uint32_t standin_new_id(void)
{
    return ++last_id;
}

/* Every object stays on this list, so that LeakSanitizer reports only what ktrace itself lost. */
void *standin_new(size_t size)
{
    struct object {
        struct object *next;
        max_align_t bytes[];
    };
    static _Atomic(struct object *) objects;
    struct object *object = calloc(1, sizeof(*object) + size);
    if (!object)
        abort();
    object->next = atomic_exchange(&objects, object);
    return object->bytes;
}

bool standin_refuses(const char *call)
{
    const char *refused = getenv("STANDIN_REFUSE");
    return refused && strcmp(refused, call) == 0;
}

int standin_number(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

/* With STANDIN_SHUTDOWN, the driver shuts down at the exit, and other threads get time to notice.
 */
static void shut_down(void)
{
    for (size_t i = 0; i < STANDIN_DEVICES; i++)
        contexts[i].fault = CUDA_ERROR_DEINITIALIZED;
    usleep(20000);
}

CUresult cuInit(unsigned flags)
{
    /* As in the real driver, only the first call injects. */
    static bool started;
    const char *path = started ? NULL : getenv("CUDA_INJECTION64_PATH");
    if (!started && getenv("STANDIN_TELLS_QUEUES"))
        fprintf(stderr, "work queues: %d\n", standin_number("CUDA_DEVICE_MAX_CONNECTIONS", 8));
    started = true;
    if (getenv("STANDIN_SHUTDOWN"))
        atexit(shut_down);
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

static int attribute_of_device(CUdevice_attribute what)
{
    if (what == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)
        return standin_number("STANDIN_CONCURRENT_MANAGED_ACCESS", 1);
    if ((int)what == standin_number("STANDIN_DEVICE_HAS", -1))
        return 1;
    return what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
}

GIVES(cuDriverGetVersion, standin_number("STANDIN_DRIVER_VERSION", CUDA_VERSION), int *out)
GIVES(cuDeviceGetCount, STANDIN_DEVICES, int *out)
GIVES(cuDeviceTotalMem_v2, (size_t)1 << 30, size_t *out, CUdevice device)
GIVES(cuDeviceGet, ordinal, CUdevice *out, int ordinal)
GIVES(cuDeviceGetAttribute, attribute_of_device(what), int *out, CUdevice_attribute what,
      CUdevice device)
GIVES(cuCtxGetCurrent, stack[top], CUcontext *out)
GIVES(cuCtxGetDevice, stack[top]->device, CUdevice *out)
GIVES(cuCtxPopCurrent_v2, stack[top--], CUcontext *out)

CUresult cuCtxSynchronize(void)
{
    struct standin_frame frame = standin_enter(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, NULL);
    standin_synchronize(standin_end_of_context(standin_context()));
    RETURN(standin_fault());
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    TRACED(cuCtxSetLimit, limit, value);
    RETURN(standin_refuses(__func__) ? CUDA_ERROR_UNSUPPORTED_LIMIT : standin_fault());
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
            (struct CUctx_st){ .id = standin_new_id(), .device = device, .alive = true };
        standin_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, *out, NULL);
    }
    RETURN(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    TRACED(cuDevicePrimaryCtxReset_v2, device);
    standin_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &contexts[device], NULL);
    standin_forget_modules(&contexts[device]);
    standin_forget_textures(&contexts[device]);
    contexts[device].alive = false;
    RETURN(CUDA_SUCCESS);
}
