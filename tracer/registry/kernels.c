#include "tracer/registry/kernels.h"

#include <stdlib.h>
#include <string.h>

#include "common/config/selection.h"
#include "common/util/map.h"
#include "tracer/core/link.h"
#include "tracer/core/locks.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/registry/functions.h"
#include "tracer/registry/modules.h"

/* KT_LOCK_KERNELS guards these maps. */
static struct kt_map by_handle, by_signature, by_name;

/* Advances when by_handle is cleared, which invalidates each thread's cache of it. */
KT_HOT_DATA static atomic_uint generation = 1;

struct description {
    const char *name;
    bool complete;
    KT_ARRAY(struct kt_parameter) parameters;
};

static void describe(CUfunction handle, struct description *d)
{
    bool function = kt_is_cufunction(handle);
    CUresult result = CUDA_SUCCESS;
    if (!(d->name = kt_function_name(handle, function))) {
        d->name = "?";
        return;
    }
    /* The driver does not give the number of parameters. It reports an invalid value for the first
     * index past the end. */
    while (result == CUDA_SUCCESS) {
        size_t index = d->parameters.count, offset, size;
        result = function ? kt_cu.cuFuncGetParamInfo(handle, index, &offset, &size)
                          : kt_cu.cuKernelGetParamInfo((CUkernel)handle, index, &offset, &size);
        if (result != CUDA_SUCCESS || offset + size > KT_ARGUMENT_LIMIT || !KT_PUSH(d->parameters))
            break;
        d->parameters.items[index] = (struct kt_parameter){ (uint32_t)offset, (uint32_t)size };
    }
    d->complete = result == CUDA_ERROR_INVALID_VALUE;
    if (!d->complete)
        d->parameters.count = 0;
}

static struct kt_kernel_name_entry *name_entry_of(const char *name, struct kt_digest hash)
{
    struct kt_kernel_name_entry *name_entry = kt_map_get(&by_name, hash.low, hash.high);
    if (name_entry || !(name_entry = calloc(1, sizeof(*name_entry))))
        return name_entry;
    struct kt_map_entry *entry = NULL;
    if (kt_name_parse(&name_entry->name, name) < 0 ||
        !(entry = kt_map_put(&by_name, hash.low, hash.high))) {
        kt_name_free(&name_entry->name);
        free(name_entry);
        return NULL;
    }
    return entry->pointer = name_entry;
}

static struct kt_kernel *intern(const struct description *d)
{
    size_t table_size = d->parameters.count * sizeof(struct kt_parameter);
    struct kt_digest name = kt_hash_wide(d->name, strlen(d->name));
    uint64_t layout = kt_hash(d->parameters.items, table_size);
    /* A kernel with no parameters is not the same as one whose parameters are unknown. */
    if (d->complete)
        layout++;
    struct kt_kernel *kernel = kt_map_get(&by_signature, name.low, name.high ^ layout);
    if (kernel || !(kernel = calloc(1, sizeof(*kernel) + table_size)))
        return kernel;
    kernel->index = (uint32_t)by_signature.count;
    kernel->described = d->complete;
    KT_EACH (parameter, d->parameters) {
        kernel->parameters[kernel->parameter_count++] = *parameter;
        kernel->argument_size =
            (uint32_t)kt_max(kernel->argument_size, parameter->offset + parameter->size);
    }
    kernel->name_entry = name_entry_of(d->name, name);
    struct kt_map_entry *entry =
        kernel->name_entry ? kt_map_put(&by_signature, name.low, name.high ^ layout) : NULL;
    if (!entry) {
        free(kernel);
        return NULL;
    }
    static const struct kt_options nothing_named;
    kernel->is_collective =
        kt_selection_skips_collective(&nothing_named, &kernel->name_entry->name);
    return entry->pointer = kernel;
}

struct kt_kernel *kt_kernels_by_name(const char *name)
{
    kt_lock(KT_LOCK_KERNELS);
    struct kt_kernel *kernel = intern(&(struct description){ .name = name });
    kt_unlock(KT_LOCK_KERNELS);
    return kernel;
}

KT_RARE static struct kt_kernel *look_up(CUfunction handle, CUcontext context)
{
    kt_lock(KT_LOCK_KERNELS);
    struct kt_kernel *kernel = kt_map_get(&by_handle, (uintptr_t)handle, (uintptr_t)context);
    kt_unlock(KT_LOCK_KERNELS);
    if (kernel)
        return kernel;

    /* The launch would load the module anyway. Loading it here shows which cubin belongs to its
     * handle. */
    if (kt_tracer.prepared)
        kt_modules_of_function(handle);
    struct description description = { 0 };
    describe(handle, &description);
    kt_lock(KT_LOCK_KERNELS);
    kernel = intern(&description);
    struct kt_map_entry *entry =
        description.complete ? kt_map_put(&by_handle, (uintptr_t)handle, (uintptr_t)context) : NULL;
    if (entry)
        entry->pointer = kernel;
    kt_unlock(KT_LOCK_KERNELS);
    free(description.parameters.items);
    return kernel;
}

static struct kt_cached_kernel *cached(CUfunction handle)
{
    struct kt_thread *thread = kt_this_thread();
    uintptr_t bits = (uintptr_t)handle;
    return &thread->kernels[(bits >> 4 ^ bits >> 11) % KT_COUNT(thread->kernels)];
}

void kt_kernels_prefetch(CUfunction handle)
{
    const struct kt_cached_kernel *known = cached(handle);
    __builtin_prefetch(known->kernel);
    __builtin_prefetch(known->parameters);
    __builtin_prefetch(known->launches, 1);
}

struct kt_kernel *kt_kernels_find(CUfunction handle, CUcontext context)
{
    struct kt_cached_kernel *known = cached(handle);
    unsigned now = generation;
    if (KT_LIKELY(known->handle == handle && known->context == context && known->generation == now))
        return known->kernel;
    struct kt_kernel *kernel = look_up(handle, context);
    if (kernel && kernel->described)
        *known = (struct kt_cached_kernel){
            handle, context, now, kernel, kernel->parameters, &kernel->name_entry->launches
        };
    return kernel;
}

void kt_kernels_forget_handles(void)
{
    kt_lock(KT_LOCK_KERNELS);
    kt_map_clear(&by_handle);
    generation++;
    kt_unlock(KT_LOCK_KERNELS);
}

KT_RARE static void announce(struct kt_kernel *kernel)
{
    const char *name = kernel->name_entry->name.mangled;
    size_t table_size = kernel->parameter_count * sizeof(*kernel->parameters);
    size_t name_size = strnlen(name, KT_NAME_LIMIT);
    size_t size = sizeof(struct kt_kernel_record) + table_size + name_size;
    struct kt_kernel_record *record = kt_link_reserve(KT_RECORD_KERNEL, size);
    if (!record)
        return;
    *record = (struct kt_kernel_record){ kernel->index, kernel->parameter_count };
    memcpy(mempcpy(record + 1, kernel->parameters, table_size), name, name_size);
    kt_link_commit(size);
    kernel->announced = true;
}

void kt_kernel_announce(struct kt_kernel *kernel)
{
    if (!kernel->announced)
        announce(kernel);
}

/* Most arguments have one of two sizes, whose copies need no call. */
static void copy_argument(unsigned char *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else
        memcpy(to, from, size);
}

/* Returns the buffer in which `extra` has all the arguments, or NULL. */
static const unsigned char *buffer_in(void **extra, size_t *size)
{
    const unsigned char *buffer = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
            *size = *(const size_t *)extra[1];
    }
    return buffer;
}

/* Arguments can have kilobytes, so only what lies between them is cleared. */
void kt_kernel_pack(const struct kt_kernel *kernel, void **parameters, void **extra,
                    unsigned char *bytes)
{
    size_t buffer_size = 0, end = 0;
    const unsigned char *buffer = KT_UNLIKELY(extra) ? buffer_in(extra, &buffer_size) : NULL;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        size_t offset = kernel->parameters[i].offset, size = kernel->parameters[i].size;
        const void *value = KT_LIKELY(parameters) ? parameters[i] : NULL;
        if (KT_UNLIKELY(!value)) {
            if (!buffer || offset >= buffer_size)
                continue;
            value = buffer + offset;
            size = kt_min(size, buffer_size - offset);
        }
        if (KT_UNLIKELY(end < offset))
            memset(bytes + end, 0, offset - end);
        copy_argument(bytes + offset, value, size);
        end = kt_max(end, offset + size);
    }
    if (KT_UNLIKELY(end < kernel->argument_size))
        memset(bytes + end, 0, kernel->argument_size - end);
}

void kt_kernels_each_name(void (*visit)(const struct kt_kernel_name_entry *entry, void *opaque),
                          void *opaque)
{
    kt_lock(KT_LOCK_KERNELS);
    kt_link_lock();
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&by_name, e));)
        visit(e->pointer, opaque);
    kt_link_unlock();
    kt_unlock(KT_LOCK_KERNELS);
}
