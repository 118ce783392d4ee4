#include "common/cuda/driver.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct kt_driver kt_cu;

#define TEXT_OF(name) #name
#define SYMBOL(name) { TEXT_OF(name), offsetof(struct kt_driver, name) },

static const struct symbol {
    const char *name;
    size_t offset;
} symbols[] = { KT_DRIVER_FUNCTIONS(SYMBOL) };

int kt_driver_load(struct kt_error *err)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return kt_fail_unavailable(err, "no GPU here: the NVIDIA driver cannot be loaded (%s)",
                                   dlerror());
    for (size_t i = 0; i < sizeof(symbols) / sizeof(*symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return kt_fail_unavailable(
                err, "the NVIDIA driver has no %s: ktrace needs one for CUDA 12.4 or later",
                symbols[i].name);
        memcpy((char *)&kt_cu + symbols[i].offset, &function, sizeof(function));
    }
    void *optional = dlsym(library, "cuCtxRecordEvent");
    memcpy(&kt_cu.cuCtxRecordEvent, &optional, sizeof(optional));
    optional = dlsym(library, "cuStreamGetCtx_v2");
    memcpy(&kt_cu.cuStreamGetCtx_v2, &optional, sizeof(optional));
    return 0;
}

int kt_driver_start(struct kt_error *err)
{
    if (kt_driver_load(err) < 0)
        return -1;
    return KT_CU(err, cuInit, 0) < 0 ? kt_error_wrap(err, "no GPU here") : 0;
}

void kt_forget_injection(void)
{
    /* The variable is often left over from tracing. The injected library would then trace the
     * replay, and its own allocations could take the addresses that the replay needs. */
    const char *injected = getenv("CUDA_INJECTION64_PATH");
    if (injected && strstr(injected, "libktrace"))
        unsetenv("CUDA_INJECTION64_PATH");
}

const char *kt_driver_error_name(CUresult result)
{
    const char *name = NULL;
    kt_cu.cuGetErrorName(result, &name);
    return name ? name : "an unknown CUDA error";
}

int kt_driver_check(CUresult result, const char *call, struct kt_error *err)
{
    if (result == CUDA_SUCCESS)
        return 0;
    return kt_fail_unavailable(err, "%s gave %s", call, kt_driver_error_name(result));
}

int kt_driver_capability(CUdevice device, uint32_t *capability, struct kt_error *err)
{
    int major, minor;
    if (KT_CU(err, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
              device) < 0 ||
        KT_CU(err, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
              device) < 0)
        return -1;
    *capability = (uint32_t)(major * 10 + minor);
    return 0;
}

CUresult kt_driver_await(CUevent event, uint64_t limit)
{
    uint64_t start = kt_steady_clock();
    CUresult result;
    while ((result = kt_cu.cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
           kt_steady_clock() - start < limit)
        kt_poll_pause(start);
    return result;
}

#define LAUNCH(name, size) [CU_LAUNCH_ATTRIBUTE_##name] = { #name, size, false }
#define LEFT_OUT(id) [id] = { .is_left_out = true }

static const struct {
    const char *name;
    size_t size;
    bool is_left_out;
} launch_attributes[] = {
    LEFT_OUT(CU_LAUNCH_ATTRIBUTE_IGNORE),
    LEFT_OUT(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW),
    LEFT_OUT(CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY),
    LEFT_OUT(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT),
    LEFT_OUT(CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT),
    LEFT_OUT(CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE),
    LEFT_OUT(KT_NVLINK_SCHEDULING),
    LAUNCH(COOPERATIVE, 4),
    LAUNCH(CLUSTER_DIMENSION, 12),
    LAUNCH(CLUSTER_SCHEDULING_POLICY_PREFERENCE, 4),
    LAUNCH(PROGRAMMATIC_STREAM_SERIALIZATION, 4),
    LAUNCH(PRIORITY, 4),
    LAUNCH(MEM_SYNC_DOMAIN_MAP, 2),
    LAUNCH(MEM_SYNC_DOMAIN, 4),
    [KT_PREFERRED_CLUSTER_DIMENSION] = { .size = 12 },
    [KT_PREFERRED_CARVEOUT] = { .size = 4 },
    [KT_PORTABLE_CLUSTER_MODE] = { .size = 4 },
    [KT_SHARED_MEMORY_MODE] = { .size = 4 },
};

bool kt_launch_attribute_is_known(unsigned id)
{
    return id < KT_COUNT(launch_attributes) &&
           (launch_attributes[id].size || launch_attributes[id].is_left_out);
}

size_t kt_launch_attribute_size(unsigned id)
{
    return id < KT_COUNT(launch_attributes) ? launch_attributes[id].size : 0;
}

const char *kt_launch_attribute_name(unsigned id)
{
    return id < KT_COUNT(launch_attributes) ? launch_attributes[id].name : NULL;
}

#define FUNCTION(name) [CU_FUNC_ATTRIBUTE_##name] = #name

const char *kt_function_setting_name(unsigned id)
{
    static const char *const names[] = {
        FUNCTION(MAX_DYNAMIC_SHARED_SIZE_BYTES),
        FUNCTION(PREFERRED_SHARED_MEMORY_CARVEOUT),
        FUNCTION(REQUIRED_CLUSTER_WIDTH),
        FUNCTION(REQUIRED_CLUSTER_HEIGHT),
        FUNCTION(REQUIRED_CLUSTER_DEPTH),
        FUNCTION(NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
        FUNCTION(CLUSTER_SCHEDULING_POLICY_PREFERENCE),
    };
    return id < KT_COUNT(names) ? names[id] : NULL;
}

bool kt_is_function_setting(unsigned id)
{
    return id == KT_FUNCTION_SHARED_MEMORY_MODE || kt_function_setting_name(id);
}
