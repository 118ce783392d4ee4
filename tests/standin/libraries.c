/* Libraries and CUkernel handles, through which the CUDA runtime launches. A library's module is
 * loaded into a context by the first call that needs it there, which may be a launch. With
 * CUDA_MODULE_LOADING=EAGER it is loaded with the library. One thread at a time may use a library,
 * and its image must stay valid. */
#include <stdlib.h>
#include <string.h>

#include "tests/standin/standin.h"

struct CUlib_st {
    const void *image;
    struct {
        uint32_t context_id; /* a context that was reset has a new id, and no module */
        CUmodule module;
    } loaded[STANDIN_DEVICES];
    struct CUfunc_st kernels[STANDIN_KERNEL_LIMIT];
};

static CUmodule module_of(CUlibrary library, CUcontext context)
{
    __auto_type loaded = &library->loaded[context->device];
    if (loaded->context_id != context->id) {
        loaded->context_id = context->id;
        loaded->module = standin_load_module(context, library->image);
    }
    return loaded->module;
}

CUfunction standin_resolve(CUfunction handle, CUcontext context)
{
    CUfunction function = handle;
    if (handle->library)
        cuModuleGetFunction(&function, module_of(handle->library, context), handle->kernel->name);
    return function;
}

CUresult cuLibraryLoadData(CUlibrary *out, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    TRACED(cuLibraryLoadData, out, image, jit_options, jit_values, jit_count, options, values,
           count);
    const char *loading = getenv("CUDA_MODULE_LOADING");
    CUlibrary library = *out = standin_new(sizeof(*library));
    library->image = image;
    for (size_t i = 0; standin_kernel_at(i); i++)
        library->kernels[i] =
            (struct CUfunc_st){ .kernel = standin_kernel_at(i), .library = library };
    if (loading && strcmp(loading, "EAGER") == 0 && standin_context())
        module_of(library, standin_context());
    RETURN(CUDA_SUCCESS);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    TRACED(cuLibraryUnload, library);
    for (size_t i = 0; i < STANDIN_DEVICES; i++)
        standin_unload_module(library->loaded[i].module);
    RETURN(CUDA_SUCCESS);
}

CUresult cuLibraryGetKernel(CUkernel *out, CUlibrary library, const char *name)
{
    for (size_t i = 0; standin_kernel_at(i); i++)
        if (strcmp(library->kernels[i].kernel->name, name) == 0) {
            *out = (CUkernel)&library->kernels[i];
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLibraryGetModule(CUmodule *out, CUlibrary library)
{
    TRACED(cuLibraryGetModule, out, library);
    *out = module_of(library, standin_context());
    RETURN(CUDA_SUCCESS);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    TRACED(cuLibraryGetGlobal, address, size, library, name);
    RETURN(cuModuleGetGlobal(address, size, module_of(library, standin_context()), name));
}

/* The calls below refuse a CUfunction. */
static CUresult check(CUkernel kernel)
{
    return ((CUfunction)kernel)->library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuKernelGetFunction(CUfunction *out, CUkernel kernel)
{
    TRACED(cuKernelGetFunction, out, kernel);
    *out = standin_resolve((CUfunction)kernel, standin_context());
    RETURN(check(kernel));
}

/* The attribute is set for the current context, whichever device is named. */
CUresult cuKernelSetAttribute(CUfunction_attribute what, int value, CUkernel kernel,
                              CUdevice device)
{
    TRACED(cuKernelSetAttribute, what, value, kernel, device);
    standin_resolve((CUfunction)kernel, standin_context())->attributes[what] = value;
    RETURN(check(kernel));
}

CUresult cuKernelGetName(const char **out, CUkernel kernel)
{
    *out = ((CUfunction)kernel)->kernel->name;
    return check(kernel);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    return check(kernel) ? check(kernel)
                         : standin_parameter(((CUfunction)kernel)->kernel, index, offset, size);
}
