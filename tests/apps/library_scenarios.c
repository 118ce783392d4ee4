/* A scenario that launches as the CUDA runtime does: it loads a library, and passes CUkernel
 * handles to the launch calls. Unless loading is eager, the library's module is loaded by its first
 * use. */
#include <stdio.h>

#include "tests/apps/scenario.h"

#define COUNT 100

enum first_use { BY_LAUNCH, BY_FUNCTION, BY_VARIABLE, BY_ATTRIBUTE, BY_MODULE };

static CUkernel kernel_in(CUlibrary library, const char *name)
{
    CUkernel handle;
    CHECK(cuLibraryGetKernel(&handle, library, name));
    return handle;
}

static CUdeviceptr root_in(CUlibrary library)
{
    CUdeviceptr address;
    CHECK(cuLibraryGetGlobal(&address, NULL, library, "root"));
    return address;
}

/* Returns the handle by which to launch `scale`. */
static CUfunction use_first(CUlibrary library, enum first_use how)
{
    CUkernel handle = kernel_in(library, SCALE);
    CUfunction function = (CUfunction)handle;
    switch (how) {
    case BY_LAUNCH:
        break;
    case BY_FUNCTION:
        CHECK(cuKernelGetFunction(&function, handle));
        break;
    case BY_VARIABLE:
        root_in(library);
        break;
    case BY_ATTRIBUTE:
        CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000, handle,
                                   0));
        break;
    case BY_MODULE:
        CHECK(cuLibraryGetModule(&module, library));
        function = kernel(SCALE);
        break;
    }
    return function;
}

static void launch(CUfunction function, unsigned threads, unsigned shared, void **arguments)
{
    CHECK(cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, NULL, arguments, NULL));
}

/* The second launch reaches its input only through a variable. The third comes from a library that
 * was loaded after the first was unloaded. Another library with the same kernels is never used. */
static void from_a_library(long how)
{
    long long sum;
    CUdeviceptr x = ramp(COUNT), out = upload(NULL, sizeof(sum));
    CUdeviceptr list = upload(&(struct node){ .value = 42 }, sizeof(struct node));
    void *scale_arguments[] = { &x, &(float){ 2 }, &(int){ COUNT } };
    CHECK(cuModuleUnload(module));
    load_library();
    CUlibrary library = load_library();
    launch(use_first(library, (enum first_use)how), COUNT, how == BY_ATTRIBUTE ? 60000 : 0,
           scale_arguments);
    CHECK(cuMemcpyHtoD(root_in(library), &list, sizeof(list)));
    launch((CUfunction)kernel_in(library, "_Z5chasePK4nodePx"), 1, 0,
           (void *[]){ &(CUdeviceptr){ 0 }, &out });
    CHECK(cuMemcpyDtoH(&sum, out, sizeof(sum)));
    CHECK(cuLibraryUnload(library));
    launch((CUfunction)kernel_in(load_library(), SCALE), COUNT, 0, scale_arguments);
    printf("%lld\n", sum);
    account(x, COUNT * sizeof(float));
}

/* Launches one kernel five times. Its limit of shared memory is changed through the CUkernel before
 * the second launch, and through the CUfunction before the fourth. The fifth is from a new library,
 * which may get the old one's handles. */
static void changing_attributes(long unused)
{
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUdeviceptr x = ramp(COUNT);
    void *arguments[] = { &x, &(float){ 2 }, &(int){ COUNT } };
    CUlibrary library = load_library();
    CUkernel handle = kernel_in(library, SCALE);
    CUfunction function;
    launch((CUfunction)handle, COUNT, 0, arguments);
    CHECK(cuKernelSetAttribute(limit, 60000, handle, 0));
    launch((CUfunction)handle, COUNT, 0, arguments);
    launch((CUfunction)handle, COUNT, 0, arguments);
    CHECK(cuKernelGetFunction(&function, handle));
    CHECK(cuFuncSetAttribute(function, limit, 50000));
    launch((CUfunction)handle, COUNT, 0, arguments);
    account(x, COUNT * sizeof(float));
    CHECK(cuLibraryUnload(library));
    launch((CUfunction)kernel_in(load_library(), SCALE), COUNT, 0, arguments);
    account(x, COUNT * sizeof(float));
}

const struct scenario library_scenarios[] = {
    { "library", from_a_library },
    { "attributes", changing_attributes },
    { 0 },
};
