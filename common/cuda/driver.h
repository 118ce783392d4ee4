/* The CUDA driver's functions. They are loaded with dlopen() when first needed, so that reading
 * a capture needs no GPU. To use another function, add it to the list below. */
#ifndef KT_DRIVER_H
#define KT_DRIVER_H

#include <cuda.h>

#include "common/util/base.h"
#include "common/util/error.h"

/* cuda.h renames many of these by macro (cuMemAlloc to cuMemAlloc_v2). Members, calls and symbol
 * names all pass through those macros, so they agree. */
/* clang-format off */
#define KT_DRIVER_FUNCTIONS(X) \
    X(cuArray3DCreate) X(cuArray3DGetDescriptor) X(cuCtxGetCurrent) X(cuCtxGetDevice) \
    X(cuCtxPopCurrent) X(cuCtxPushCurrent) X(cuCtxSetCurrent) X(cuCtxSetLimit) \
    X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDeviceGetCount) X(cuDeviceGetName) \
    X(cuDevicePrimaryCtxReset) X(cuDevicePrimaryCtxRetain) X(cuDriverGetVersion) X(cuEventCreate) X(cuEventDestroy) \
    X(cuEventQuery) \
    X(cuEventElapsedTime) X(cuModuleEnumerateFunctions) X(cuEventRecord) X(cuEventSynchronize) X(cuFuncGetAttribute) \
    X(cuFuncGetModule) X(cuFuncGetName) X(cuFuncGetParamInfo) X(cuFuncLoad) \
    X(cuFuncSetAttribute) X(cuGetErrorName) X(cuGraphBatchMemOpNodeGetParams) \
    X(cuGraphChildGraphNodeGetGraph) X(cuGraphCreate) X(cuGraphDestroy) \
    X(cuGraphEventRecordNodeGetEvent) X(cuGraphEventWaitNodeGetEvent) X(cuGraphExecGetFlags) \
    X(cuGraphGetNodes) X(cuGraphHostNodeGetParams) X(cuGraphInstantiateWithFlags) \
    X(cuGraphKernelNodeGetAttribute) X(cuGraphKernelNodeGetParams) X(cuGraphLaunch) \
    X(cuGraphMemAllocNodeGetParams) X(cuGraphMemFreeNodeGetParams) X(cuGraphMemcpyNodeGetParams) \
    X(cuGraphMemsetNodeGetParams) X(cuGraphNodeGetDependencies_v2) X(cuGraphNodeGetType) \
    X(cuInit) X(cuKernelGetFunction) X(cuKernelGetName) X(cuKernelGetParamInfo) \
    X(cuLaunchHostFunc) X(cuLaunchKernel) X(cuLaunchKernelEx) X(cuLibraryGetModule) \
    X(cuMemAddressFree) X(cuMemAddressReserve) X(cuMemAlloc) X(cuMemCreate) X(cuMemGetAccess) \
    X(cuMemGetAllocationGranularity) X(cuMemHostAlloc) X(cuMemHostGetDevicePointer) \
    X(cuDeviceTotalMem) X(cuMemFree) X(cuMemRelease) X(cuMemUnmap) \
    X(cuMemHostRegister) X(cuMemMap) X(cuMemSetAccess) X(cuMemcpy3DAsync) X(cuMemcpyAsync) \
    X(cuMemcpyDtoHAsync) X(cuMemcpyHtoDAsync) X(cuMemsetD16Async) X(cuMemsetD2D16Async) \
    X(cuMemsetD2D32Async) X(cuMemsetD2D8Async) X(cuMemsetD32Async) X(cuMemsetD8Async) \
    X(cuMipmappedArrayCreate) X(cuMipmappedArrayGetLevel) X(cuModuleGetFunction) \
    X(cuModuleGetFunctionCount) X(cuModuleGetGlobal) X(cuModuleLoadData) X(cuModuleUnload) \
    X(cuPointerGetAttribute) X(cuStreamBatchMemOp) X(cuStreamCreate) X(cuStreamGetCtx) X(cuStreamGetCaptureInfo_v3) \
    X(cuStreamIsCapturing) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuSurfObjectCreate) \
    X(cuTexObjectCreate) X(cuThreadExchangeStreamCaptureMode) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphExecDestroy) X(cuMemFreeHost) \
    X(cuGraphAddNode_v2) X(cuGraphConditionalHandleCreate) X(cuGraphExecKernelNodeSetParams) \
    X(cuGraphNodeSetEnabled) X(cuStreamGetFlags) X(cuTensorMapEncodeTiled)
/* clang-format on */

/* A kernel that sets the conditions of a graph is captured only if that graph has at most so many,
 * and its replay has that many. The driver takes about 1 GiB for 64 conditional nodes. */
#define KT_CONDITION_LIMIT 16

struct kt_driver {
#define KT_MEMBER(name) __typeof__(name) *(name);
    KT_DRIVER_FUNCTIONS(KT_MEMBER)
#undef KT_MEMBER
    /* These are NULL before CUDA 12.5. */
    CUresult (*cuCtxRecordEvent)(CUcontext, CUevent);
    CUresult (*cuStreamGetCtx_v2)(CUstream, CUcontext *, CUgreenCtx *);
};

extern struct kt_driver kt_cu;

/* Fills kt_cu, without calling anything in the driver. */
int kt_driver_load(struct kt_error *err);
/* Loads and initialises the driver, and fails when there is no GPU. */
int kt_driver_start(struct kt_error *err);
/* Keeps a libktrace.so that is named in the environment out of this process and its children. */
void kt_forget_injection(void);
const char *kt_driver_error_name(CUresult result);
int kt_driver_check(CUresult result, const char *call, struct kt_error *err);

/* Gives a device's compute capability as one number: 90 for sm_90. */
int kt_driver_capability(CUdevice device, uint32_t *capability, struct kt_error *err);
/* Polls an event, and returns CUDA_ERROR_NOT_READY after `limit` nanoseconds. A synchronising
 * call would have no deadline, and could break another thread's stream capture. */
CUresult kt_driver_await(CUevent event, uint64_t limit);

/* Launch attributes for which CUDA 12.4 has no names. */
#define KT_PREFERRED_CLUSTER_DIMENSION 11
#define KT_PREFERRED_CARVEOUT 14
#define KT_NVLINK_SCHEDULING 16
#define KT_PORTABLE_CLUSTER_MODE 17
#define KT_SHARED_MEMORY_MODE 18
/* The same for function attributes. ktrace knows those below the count. */
#define KT_FUNCTION_SHARED_MEMORY_MODE 17
#define KT_FUNCTION_ATTRIBUTE_COUNT 18

/* Returns the size of a launch attribute's value, or 0 for an attribute that means nothing in
 * another process and so is not captured. */
size_t kt_launch_attribute_size(unsigned id);
bool kt_launch_attribute_is_known(unsigned id);
/* Returns whether a program can set a function attribute. */
bool kt_is_function_setting(unsigned id);
/* These return an attribute's name without its CU_..._ATTRIBUTE_ prefix. They return NULL if it is
 * not captured or cannot be set, or if CUDA 12.4 lacks the name. */
const char *kt_launch_attribute_name(unsigned id);
const char *kt_function_setting_name(unsigned id);

/* Calls a driver function. Yields 0, or -1 with the function's name and its error in `err`. */
#define KT_CU(err, function, ...) kt_driver_check(kt_cu.function(__VA_ARGS__), #function, (err))

#endif
