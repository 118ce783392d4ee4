#include "tracer/registry/functions.h"

bool kt_is_cufunction(CUfunction handle)
{
    CUmodule module;
    return kt_cu.cuFuncGetModule(&module, handle) == CUDA_SUCCESS;
}

CUresult kt_function_resolve(CUfunction handle, CUfunction *function)
{
    *function = handle;
    CUresult result = kt_is_cufunction(handle)
                          ? CUDA_SUCCESS
                          : kt_cu.cuKernelGetFunction(function, (CUkernel)handle);
    return result == CUDA_SUCCESS ? kt_cu.cuFuncLoad(*function) : result;
}

const char *kt_function_name(CUfunction handle, bool is_cufunction)
{
    const char *name = NULL;
    CUresult result = is_cufunction ? kt_cu.cuFuncGetName(&name, handle)
                                    : kt_cu.cuKernelGetName(&name, (CUkernel)handle);
    return result == CUDA_SUCCESS ? name : NULL;
}
