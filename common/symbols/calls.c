#include "common/symbols/calls.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/names.h"
#include "common/util/paths.h"

#define DEVICE_STUB "__device_stub_"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define DRIVER_MODULES LIST("libktrace.so", "libcupti.so", "libcuda.so")
#define LIBRARY_MODULES                                                                            \
    LIST("libcudart.so", "libcublas", "libcufft", "libcudnn", "libcusolver", "libcusparse",        \
         "libcurand", "libcutensor", "libnccl", "libnpp", "libnvjpeg")
#define SYSTEM_MODULES                                                                             \
    LIST("libstdc++.so", "libc.so", "libpthread.so", "libasan.so", "libgomp.so", "ld-linux")
#define PYTHON_MODULES LIST("libffi", "_ctypes", "_cffi_backend", "libpython3", "python3")
#define LIBRARY_NAMESPACES                                                                         \
    LIST("thrust::", "cub::", "cuda::", "std::", "__gnu_cxx::", "cudart::", "libcudart_static_",   \
         "__cudart", "__cudaLaunch", "ktrace::", "_start")
#define LIBRARY_FOLDERS                                                                            \
    LIST("/thrust/", "/cub/", "/cccl/", "/include/cuda/", "/include/c++/", "/cuda_runtime.h",      \
         "/include/ktrace/", "/include/crt/", "/usr/include/")
#define RUNTIME_FUNCTIONS                                                                          \
    LIST("cudaMalloc", "cudaFree", "cudaHostAlloc", "cudaHostRegister", "cudaMemcpy",              \
         "cudaMemset", "cudaFuncSetCacheConfig", "cudaDeviceSetCacheConfig",                       \
         "cudaDeviceSynchronize", "cudaThreadSynchronize", "cudaLaunch", "cudaGraphLaunch")

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !kt_starts_with(text, *starts))
        starts++;
    return *starts != NULL;
}

bool kt_module_is(const char *path, enum kt_module_kind kind)
{
    const char *const *names[] = { [KT_MODULE_DRIVER] = DRIVER_MODULES,
                                   [KT_MODULE_LIBRARY] = LIBRARY_MODULES,
                                   [KT_MODULE_SYSTEM] = SYSTEM_MODULES,
                                   [KT_MODULE_PYTHON] = PYTHON_MODULES };
    return starts_with_any(basename(path), names[kind]);
}

static bool is_library_header(const char *file)
{
    const char *suffix = file ? strrchr(file, '.') : NULL;
    /* A project may well keep its own .c, .cpp and .cu files in a folder called thrust. */
    if (!file || (suffix && kt_starts_with(suffix, ".c") && strcmp(suffix, ".cuh") != 0))
        return false;
    for (const char *const *folder = LIBRARY_FOLDERS; *folder; folder++)
        if (strstr(file, *folder))
            return true;
    return false;
}

bool kt_host_call_is_in_library(const struct kt_host_call *call)
{
    return call->module && (kt_module_is(call->module->path, KT_MODULE_LIBRARY) ||
                            kt_module_is(call->module->path, KT_MODULE_SYSTEM));
}

/* A lambda's bare name is "operator()", but its full name starts with the function around it. */
static bool is_in_runtime_function(const struct kt_host_call *call)
{
    return starts_with_any(call->bare, RUNTIME_FUNCTIONS) ||
           starts_with_any(call->function, RUNTIME_FUNCTIONS);
}

bool kt_host_call_is_library(const struct kt_host_call *call)
{
    return kt_host_call_is_in_library(call) || is_library_header(call->location.file) ||
           starts_with_any(call->function, LIBRARY_NAMESPACES) ||
           (!call->location.file && is_in_runtime_function(call));
}

/* The compiler's clones of a function have a suffix such as ".isra.0" or ".cold", which is dropped.
 */
static bool parse_symbol(const char *symbol, struct kt_name *name)
{
    char *plain = symbol ? strndup(symbol, strcspn(symbol, ".")) : NULL;
    bool parsed = plain && kt_name_parse(name, plain) == 0;
    free(plain);
    return parsed;
}

static void name_call(struct kt_host_call *call)
{
    struct kt_name name = { 0 };
    if (parse_symbol(call->location.symbol, &name)) {
        snprintf(call->function, KT_CALL_NAME_ROOM, "%s", name.qualified);
        snprintf(call->bare, KT_CALL_NAME_ROOM, "%.*s", (int)strcspn(name.bare, "<"), name.bare);
    }
    kt_name_free(&name);
}

void kt_host_calls_add(struct kt_host_calls *calls, const struct kt_module_row *module,
                       struct kt_host_file *file, uint64_t address)
{
    struct kt_location locations[KT_INLINE_LIMIT] = { 0 };
    /* A frame holds the return address, which may belong to the next line, so look one byte
     * earlier. */
    size_t count = file ? kt_host_file_locate(file, address - 1, locations) : 1;
    for (size_t i = 0; i < count; i++) {
        struct kt_host_call *call = KT_PUSH(*calls);
        if (!call)
            return;
        *call =
            (struct kt_host_call){ .module = module, .address = address, .location = locations[i] };
        name_call(call);
    }
}

char *kt_location_path(const struct kt_location *at)
{
    /* Some builds record even the compiler's working directory as a relative path. That cannot be
     * resolved now, so the file is shown as recorded. */
    bool absolute = at->file && (at->file[0] == '/' || (at->folder && at->folder[0] == '/'));
    return at->file ? strdup(absolute ? kt_path_absolute(at->folder, at->file).path : at->file)
                    : NULL;
}

/* A library that was linked statically is known only by its entry point, such as cublasSgemm. */
static bool is_entry_point(const struct kt_host_call *call)
{
    const char *const *prefix =
        LIST("cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse", "cutensor", "nccl");
    while (*prefix && !kt_starts_with(call->function, *prefix))
        prefix++;
    return *prefix && !call->location.file &&
           isupper((unsigned char)call->function[strlen(*prefix)]);
}

/* nvcc gives the host a function with the kernel's name and parameters, at the kernel's own line.
 * The application may have an overload of that name, so the parameters are compared if known. */
static bool is_host_stub(const struct kt_host_call *call, const char *kernel)
{
    struct kt_name own = { 0 }, wanted = { 0 };
    bool same = parse_symbol(call->location.symbol, &own) && parse_symbol(kernel, &wanted) &&
                strcmp(call->bare, wanted.bare) == 0 &&
                (!own.typed || (wanted.typed && own.parameters.count == wanted.parameters.count));
    for (size_t i = 0; same && own.typed && i < own.parameters.count; i++)
        same = strcmp(own.parameters.items[i], wanted.parameters.items[i]) == 0;
    kt_name_free(&own);
    kt_name_free(&wanted);
    return same;
}

static bool may_be_site(const struct kt_host_call *call)
{
    return call->function[0] && !kt_host_call_is_library(call) &&
           !strstr(call->function, DEVICE_STUB);
}

const struct kt_host_call *kt_host_calls_launch_site(const struct kt_host_calls *calls,
                                                     const char *kernel)
{
    const struct kt_host_call *first = NULL;
    const char *stubs_kernel = NULL;
    bool is_past_stub = false;
    KT_EACH (call, *calls) {
        if (is_entry_point(call)) {
            first = NULL;
            continue;
        }
        /* Unless it was inlined, nvcc's inner stub has the kernel's mangled name in its own. */
        if (kt_starts_with(call->bare, DEVICE_STUB))
            stubs_kernel = call->bare + strlen(DEVICE_STUB);
        if (!may_be_site(call))
            continue;
        /* A stub calls CUDA's runtime, so the function that called the driver is none. */
        bool is_stub = !is_past_stub && call != calls->items &&
                       (is_host_stub(call, kernel) || is_host_stub(call, stubs_kernel));
        is_past_stub = true;
        if (is_stub)
            continue;
        /* Code without lines in another file than the code with lines is somebody else's. */
        if (call->location.file)
            return first && first->module == call->module ? first : call;
        if (!first || first->module != call->module)
            first = call;
    }
    return first;
}
