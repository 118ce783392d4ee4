/* Modules and their functions. Every module has all the kernels of kernels.cpp, whatever its cubin
 * holds, and all modules share one set of variables. A module's handle is its id. */
#include <elf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/base.h"
#include "tests/standin/standin.h"

/* The place of an unloaded module is used again, so its functions' handles come back for another
 * module, as they may with the real driver. */
struct module {
    CUmodule handle; /* NULL once it is unloaded */
    CUcontext context;
    unsigned function_count;
    struct CUfunc_st functions[STANDIN_KERNEL_LIMIT];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KT_ARRAY(struct module *) modules;

static struct module *find_locked(CUmodule handle)
{
    KT_EACH (module, modules)
        if ((*module)->handle == handle)
            return *module;
    return NULL;
}

static struct module *find(CUmodule handle)
{
    pthread_mutex_lock(&lock);
    struct module *module = handle ? find_locked(handle) : NULL;
    pthread_mutex_unlock(&lock);
    return module;
}

static void add(CUmodule handle, CUcontext context)
{
    pthread_mutex_lock(&lock);
    struct module *module = find_locked(NULL);
    if (!module)
        module = *KT_PUSH(modules) = standin_new(sizeof(*module));
    *module = (struct module){ .handle = handle, .context = context };
    for (size_t i = 0; standin_kernel_at(i); i++) {
        const struct standin_kernel *kernel = standin_edited(handle, standin_kernel_at(i));
        if (kernel)
            module->functions[module->function_count++] =
                (struct CUfunc_st){ .kernel = kernel,
                                    .module = handle,
                                    .attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024 };
    }
    pthread_mutex_unlock(&lock);
}

/* Gives the first cubin in the fatbin of `doctor`, and any other image as it is. */
static const void *unwrap_trial(const void *image)
{
    const struct {
        uint32_t magic, version;
        uint64_t size;
    } *fatbin = image;
    if (memcmp(image, "\x50\xed\x55\xba", 4) != 0 ||
        !memmem(fatbin + 1, fatbin->size, "squares", 8))
        return image;
    return memmem(fatbin + 1, fatbin->size, ELFMAG, SELFMAG);
}

CUmodule standin_load_module(CUcontext context, const void *image)
{
    image = unwrap_trial(image);
    const Elf64_Ehdr *elf = image;
    uint32_t id = standin_new_id();
    CUmodule handle = (CUmodule)(uintptr_t)id;
    if (memcmp(image, ELFMAG, SELFMAG) != 0) { /* ktrace's own fatbin, for example */
        add(handle, context);
        return handle;
    }
    size_t size = kt_max(elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize,
                         elf->e_phoff + (size_t)elf->e_phnum * elf->e_phentsize);
    standin_reset_variables();
    standin_note_edit(handle, image, size);
    add(handle, context);
    standin_resource(
        CUPTI_CBID_RESOURCE_MODULE_LOADED, context,
        &(CUpti_ModuleResourceData){ .moduleId = id, .cubinSize = size, .pCubin = image });
    return handle;
}

void standin_unload_module(CUmodule handle)
{
    struct module *module = find(handle);
    if (!module)
        return;
    standin_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module->context,
                     &(CUpti_ModuleResourceData){ .moduleId = (uint32_t)(uintptr_t)handle });
    module->handle = NULL;
}

void standin_forget_modules(CUcontext context)
{
    pthread_mutex_lock(&lock);
    KT_EACH (module, modules)
        if ((*module)->context == context)
            (*module)->handle = NULL;
    pthread_mutex_unlock(&lock);
}

CUresult cuModuleLoadData(CUmodule *out, const void *image)
{
    TRACED(cuModuleLoadData, out, image);
    *out = standin_load_module(standin_context(), image);
    RETURN(CUDA_SUCCESS);
}

CUresult cuModuleUnload(CUmodule module)
{
    TRACED(cuModuleUnload, module);
    standin_unload_module(module);
    RETURN(CUDA_SUCCESS);
}

/* STANDIN_NO_ROOM_FOR names a kernel for whose code the GPU has no memory left. */
CUresult cuModuleGetFunction(CUfunction *out, CUmodule handle, const char *name)
{
    const char *too_large = getenv("STANDIN_NO_ROOM_FOR");
    struct module *module = find(handle);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    if (too_large && strcmp(too_large, name) == 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (unsigned i = 0; i < module->function_count; i++)
        if (strcmp(module->functions[i].kernel->name, name) == 0) {
            *out = &module->functions[i];
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleEnumerateFunctions(CUfunction *out, unsigned count, CUmodule handle)
{
    struct module *module = find(handle);
    for (unsigned i = 0; module && i < kt_min(count, module->function_count); i++)
        out[i] = &module->functions[i];
    return module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule handle)
{
    const struct module *module = find(handle);
    *count = module ? module->function_count : 0;
    return module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    CUdeviceptr unwanted_address;
    size_t unwanted_size;
    bool found = standin_find_variable(name, address ? address : &unwanted_address,
                                       size ? size : &unwanted_size);
    return found ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult standin_parameter(const struct standin_kernel *kernel, size_t index, size_t *offset,
                           size_t *size)
{
    if (index >= kernel->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = kernel->offsets[index];
    *size = kernel->sizes[index];
    return CUDA_SUCCESS;
}

/* Defines a call on the CUfunction `function`. As with the real driver, a CUkernel is refused. */
#define ON_FUNCTION(name, statement, ...)                                                          \
    CUresult name(__VA_ARGS__)                                                                     \
    {                                                                                              \
        if (function->library)                                                                     \
            return CUDA_ERROR_INVALID_HANDLE;                                                      \
        statement;                                                                                 \
        return CUDA_SUCCESS;                                                                       \
    }

ON_FUNCTION(cuFuncGetName, *out = function->kernel->name, const char **out, CUfunction function)
ON_FUNCTION(cuFuncGetModule, *out = function->module, CUmodule *out, CUfunction function)
ON_FUNCTION(cuFuncGetAttribute, *out = function->attributes[what], int *out,
            CUfunction_attribute what, CUfunction function)

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute what, int value)
{
    TRACED(cuFuncSetAttribute, function, what, value);
    if (!function->library)
        function->attributes[what] = value;
    RETURN(function->library ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS);
}

CUresult cuFuncLoad(CUfunction function)
{
    return function->library ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    return function->library ? CUDA_ERROR_INVALID_HANDLE
                             : standin_parameter(function->kernel, index, offset, size);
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
