#include "tracer/registry/modules.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"
#include "tracer/core/thread.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/attributes.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/functions.h"
#include "tracer/registry/streams.h"

struct module_list {
    struct kt_module **items;
    size_t count, capacity;
};

/* Resource callbacks take this lock from inside the driver, so it is never held across a driver
 * call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module_list loaded, unloaded;
static atomic_uint pins;
/* The loaded module of each CUfunction or CUkernel in each context, where it has been looked up.
 * The generation advances when that is cleared. */
static struct kt_map by_function;
static uint64_t generation;

/* This lock is held across driver calls, so that no thread sees a module that is half paired. */
static pthread_mutex_t pairing_lock = PTHREAD_MUTEX_INITIALIZER;

/* The ids of the cubins that this thread's current call has loaded. */
static _Thread_local struct {
    uint32_t ids[8];
    size_t count;
} fresh;

static void free_module(struct kt_module *module)
{
    kt_cubin_free(&module->cubin);
    free(module->image);
    free(module->addresses);
    free(module->slot_values);
    free(module->digests);
    free(module);
}

static bool append(struct module_list *list, struct kt_module *module)
{
    struct kt_module **slot = KT_PUSH(*list);
    if (slot)
        *slot = module;
    return slot != NULL;
}

void kt_modules_begin_call(void)
{
    fresh.count = 0;
}

void kt_modules_loaded(CUcontext context, uint32_t id, const void *image, size_t size)
{
    /* A failure is not reported here. A capture that needs the module says that it has no cubin. */
    struct kt_error ignored;
    struct kt_module *module = calloc(1, sizeof(*module));
    if (!module)
        return;
    *module =
        (struct kt_module){ .context = context, .id = id, .image = malloc(size), .size = size };
    bool good =
        module->image && image &&
        kt_cubin_read(&module->cubin, memcpy(module->image, image, size), size, &ignored) == 0 &&
        (module->addresses = calloc(module->cubin.variables.count + 1, sizeof(CUdeviceptr))) &&
        (module->slot_values = calloc(module->cubin.slots.count + 1, sizeof(uint64_t)));
    pthread_mutex_lock(&lock);
    good = good && append(&loaded, module);
    pthread_mutex_unlock(&lock);
    if (!good)
        free_module(module);
    else if (fresh.count < KT_COUNT(fresh.ids))
        fresh.ids[fresh.count++] = id;
}

void kt_modules_pin(void)
{
    pins++;
}

/* A thread that pins during this can no longer find the modules that it frees. */
KT_RARE static void free_unloaded(void)
{
    pthread_mutex_lock(&lock);
    while (!pins && unloaded.count)
        free_module(unloaded.items[--unloaded.count]);
    pthread_mutex_unlock(&lock);
}

void kt_modules_unpin(void)
{
    if (--pins == 0)
        free_unloaded();
}

/* The caller holds the lock. */
static void forget_functions(void)
{
    kt_map_clear(&by_function);
    generation++;
}

void kt_modules_forget_functions(void)
{
    pthread_mutex_lock(&lock);
    forget_functions();
    pthread_mutex_unlock(&lock);
}

static void retire(CUcontext context, const uint32_t *id)
{
    kt_modules_pin();
    pthread_mutex_lock(&lock);
    forget_functions();
    for (size_t i = loaded.count; i-- > 0;) {
        struct kt_module *module = loaded.items[i];
        struct kt_allocation removed;
        if (module->context != context || (id && module->id != *id))
            continue;
        for (size_t v = 0; v < module->cubin.variables.count; v++)
            if (module->addresses[v])
                kt_allocations_remove(module->addresses[v], &removed);
        loaded.items[i] = loaded.items[--loaded.count];
        append(&unloaded, module);
    }
    pthread_mutex_unlock(&lock);
    kt_modules_unpin();
}

void kt_modules_unloading(CUcontext context, uint32_t id)
{
    retire(context, &id);
}

void kt_modules_remove_context(CUcontext context)
{
    retire(context, NULL);
}

static bool has_symbol(const struct kt_module *module, const char *symbol)
{
    KT_EACH (variable, module->cubin.variables)
        if (strcmp(variable->name, symbol) == 0)
            return true;
    return kt_cubin_has_kernel(&module->cubin, symbol);
}

static bool is_fresh(const struct kt_module *module)
{
    for (size_t i = 0; i < fresh.count; i++)
        if (fresh.ids[i] == module->id)
            return true;
    return false;
}

/* Returns the module that is already paired with the handle. If there is none, it lists the modules
 * that could be, and returns NULL. */
static struct kt_module *look_up(CUcontext context, CUmodule handle, const char *symbol,
                                 struct module_list *candidates)
{
    struct kt_module *paired = NULL;
    pthread_mutex_lock(&lock);
    KT_EACH (module, loaded)
        if ((*module)->handle == handle && (*module)->context == context)
            paired = *module;
    KT_EACH (module, loaded)
        if (!paired && !(*module)->handle && (*module)->context == context &&
            (symbol ? has_symbol(*module, symbol) : is_fresh(*module)))
            append(candidates, *module);
    pthread_mutex_unlock(&lock);
    return paired;
}

/* The evidence that a cubin belongs to a handle. Each kind outweighs all the lower ones together.
 */
enum evidence { VARIABLES_AGREE = 1, KERNELS_AGREE = 2, JUST_LOADED = 4 };

/* Returns a score that is higher for a cubin that more likely belongs to the handle. */
static unsigned likeness(const struct kt_module *module, CUmodule handle)
{
    unsigned kernels = 0;
    bool variables_agree = true;
    kt_cu.cuModuleGetFunctionCount(&kernels, handle);
    KT_EACH (variable, module->cubin.variables) {
        size_t size = 0;
        kt_cu.cuModuleGetGlobal(NULL, &size, handle, variable->name);
        variables_agree &= size == variable->size;
    }
    bool kernels_agree = kernels == module->cubin.kernels.count;
    for (size_t i = 0; kernels_agree && i < kt_min(kernels, 8); i++) {
        CUfunction function;
        kernels_agree = kt_cu.cuModuleGetFunction(&function, handle,
                                                  module->cubin.kernels.items[i]) == CUDA_SUCCESS;
    }
    unsigned score = 0;
    if (is_fresh(module))
        score |= JUST_LOADED;
    if (kernels_agree)
        score |= KERNELS_AGREE;
    if (variables_agree)
        score |= VARIABLES_AGREE;
    return score;
}

static struct kt_module *choose(const struct module_list *candidates, CUmodule handle)
{
    struct kt_module *best = NULL;
    unsigned best_likeness = 0;
    KT_EACH (candidate, *candidates) {
        struct kt_module *module = *candidate;
        unsigned score = candidates->count > 1 ? likeness(module, handle) : 0;
        if (!best || score > best_likeness) {
            best = module;
            best->guessed = false;
            best_likeness = score;
        } else if (score == best_likeness) {
            best->guessed |=
                module->size != best->size || memcmp(module->image, best->image, best->size) != 0;
        }
    }
    return best;
}

/* A replay loads functions at other addresses, and can translate pointers to them only if it knows
 * their original addresses. The variables that hold those are read now, because the application may
 * soon overwrite them. */
static void read_code_slots(struct kt_module *module)
{
    struct kt_context *context = kt_contexts_find(module->context);
    for (size_t i = 0; context && context->ready && i < module->cubin.slots.count; i++) {
        const struct kt_cubin_slot *slot = &module->cubin.slots.items[i];
        CUdeviceptr variable = module->addresses[slot->variable];
        /* A copy to pageable memory returns only when it is done, so no wait is needed. */
        if (slot->code && variable)
            kt_cu.cuMemcpyDtoHAsync(&module->slot_values[i], variable + slot->offset,
                                    sizeof(uint64_t), context->own_stream);
    }
}

static void locate_variables(struct kt_module *module)
{
    for (size_t i = 0; i < module->cubin.variables.count; i++) {
        const struct kt_cubin_variable *variable = &module->cubin.variables.items[i];
        CUdeviceptr address;
        size_t size;
        if (kt_cu.cuModuleGetGlobal(&address, &size, module->handle, variable->name) !=
                CUDA_SUCCESS ||
            size != variable->size)
            continue;
        module->addresses[i] = address;
        kt_allocations_add(&(struct kt_allocation){ .address = address,
                                                    .size = size,
                                                    .memory = KT_MEMORY_FOREIGN_VARIABLE,
                                                    .module = module,
                                                    .name = variable->name });
    }
    read_code_slots(module);
}

/* Returns the module of a handle, or NULL. `symbol` is a name that the module defines, or NULL for
 * a module that the current call has just loaded. */
static struct kt_module *pair(CUmodule handle, const char *symbol)
{
    struct module_list candidates = { 0 };
    CUcontext context = kt_contexts_current();
    kt_modules_pin();
    pthread_mutex_lock(&pairing_lock);
    struct kt_module *module = look_up(context, handle, symbol, &candidates);
    if (!module && candidates.count) {
        CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
        module = choose(&candidates, handle);
        module->handle = handle;
        locate_variables(module);
        kt_stream_capture_restore_mode(mode);
    }
    pthread_mutex_unlock(&pairing_lock);
    kt_modules_unpin();
    free(candidates.items);
    return module;
}

static struct kt_module *pair_function(CUfunction handle)
{
    CUfunction function;
    CUmodule module;
    const char *name;
    if (kt_function_resolve(handle, &function) != CUDA_SUCCESS ||
        kt_cu.cuFuncGetModule(&module, function) != CUDA_SUCCESS ||
        kt_cu.cuFuncGetName(&name, function) != CUDA_SUCCESS)
        return NULL;
    return pair(module, name);
}

struct kt_module *kt_modules_of_function(CUfunction handle)
{
    CUcontext context = NULL;
    kt_cu.cuCtxGetCurrent(&context);
    pthread_mutex_lock(&lock);
    struct kt_module *module = kt_map_get(&by_function, (uintptr_t)handle, (uintptr_t)context);
    uint64_t before = generation;
    pthread_mutex_unlock(&lock);
    if (module || !(module = pair_function(handle)))
        return module;
    pthread_mutex_lock(&lock);
    struct kt_map_entry *entry =
        generation == before ? kt_map_put(&by_function, (uintptr_t)handle, (uintptr_t)context)
                             : NULL;
    if (entry)
        entry->pointer = module;
    pthread_mutex_unlock(&lock);
    return module;
}

/* Where a call that may load a cubin has its parameters. */
struct loading_call {
    struct kt_call_param handle; /* of the module, library or kernel */
    struct kt_call_param symbol;
};

static void exit_module_load(struct kt_api_call *call)
{
    const struct loading_call *details = call->hook->details;
    CUmodule module = (CUmodule)(uintptr_t)kt_call_output(call, details->handle);
    if (module)
        pair(module, NULL);
}

static void exit_library_use(struct kt_api_call *call)
{
    const struct loading_call *details = call->hook->details;
    const char *symbol = kt_call_pointer(call, details->symbol);
    CUmodule module;
    if (call->result == CUDA_SUCCESS && (fresh.count || symbol) &&
        kt_cu.cuLibraryGetModule(&module, kt_call_pointer(call, details->handle)) == CUDA_SUCCESS)
        pair(module, symbol);
}

static void exit_kernel_use(struct kt_api_call *call)
{
    const struct loading_call *details = call->hook->details;
    if (call->result == CUDA_SUCCESS && fresh.count)
        kt_modules_of_function(kt_call_pointer(call, details->handle));
}

static void exit_kernel_change(struct kt_api_call *call)
{
    const cuKernelSetAttribute_params *p = call->parameters;
    exit_kernel_use(call);
    if (call->result == CUDA_SUCCESS)
        kt_attributes_set((CUfunction)p->kernel, p->attrib);
}

#define AFTER(function, handler, member, ...)                                                      \
    .flags = KT_HOOK_FOR_CAPTURES, .exit = (handler),                                              \
    KT_DETAILS(loading_call, .handle = KT_PARAM(function##_params, member), __VA_ARGS__)

static const struct kt_hook hooks[] = {
    KT_HOOK(cuModuleLoad, AFTER(cuModuleLoad, exit_module_load, module)),
    KT_HOOK(cuModuleLoadData, AFTER(cuModuleLoadData, exit_module_load, module)),
    KT_HOOK(cuModuleLoadDataEx, AFTER(cuModuleLoadDataEx, exit_module_load, module)),
    KT_HOOK(cuModuleLoadFatBinary, AFTER(cuModuleLoadFatBinary, exit_module_load, module)),
    KT_HOOK(cuLibraryGetModule, AFTER(cuLibraryGetModule, exit_library_use, library)),
    KT_HOOK(cuLibraryGetGlobal, AFTER(cuLibraryGetGlobal, exit_library_use, library,
                                      .symbol = KT_PARAM(cuLibraryGetGlobal_params, name))),
    KT_HOOK(cuLibraryGetManaged, AFTER(cuLibraryGetManaged, exit_library_use, library)),
    KT_HOOK(cuKernelGetFunction, AFTER(cuKernelGetFunction, exit_kernel_use, kernel)),
    KT_HOOK(cuKernelGetAttribute, AFTER(cuKernelGetAttribute, exit_kernel_use, kernel)),
    KT_HOOK(cuKernelSetAttribute, AFTER(cuKernelSetAttribute, exit_kernel_change, kernel)),
};
KT_HOOK_TABLE(kt_module_hooks, hooks);
