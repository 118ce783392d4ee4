/* ktrace-trial: the application on which `ktrace doctor` tries ktrace. It launches one kernel. */
#include "common/cuda/driver.h"
#include "common/util/embedded.h"
#include "common/util/log.h"

#define THREADS 32

extern const struct kt_embedded kt_trial_files[];

static int launch(struct kt_error *err)
{
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr values;
    if (kt_driver_start(err) < 0 || KT_CU(err, cuDeviceGet, &device, 0) < 0 ||
        KT_CU(err, cuDevicePrimaryCtxRetain, &context, device) < 0 ||
        KT_CU(err, cuCtxSetCurrent, context) < 0 ||
        KT_CU(err, cuModuleLoadData, &module, kt_trial_files[0].bytes) < 0 ||
        KT_CU(err, cuModuleGetFunction, &kernel, module, "squares") < 0 ||
        KT_CU(err, cuMemAlloc, &values, THREADS * sizeof(unsigned)) < 0 ||
        KT_CU(err, cuMemsetD32Async, values, 0, THREADS, NULL) < 0 ||
        KT_CU(err, cuLaunchKernel, kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){ &values },
              NULL) < 0)
        return -1;
    return KT_CU(err, cuStreamSynchronize, NULL);
}

int main(void)
{
    struct kt_error err;
    if (launch(&err) == 0)
        return KT_EXIT_OK;
    kt_log("%s", err.message);
    return KT_EXIT_UNAVAILABLE;
}
