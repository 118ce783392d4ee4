#include "tracer/registry/textures.h"

#include <pthread.h>
#include <string.h>

#include "common/format/cuda_arrays.h"

struct object {
    CUcontext context;
    struct kt_texture_row row;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KT_ARRAY(struct object) objects;
static KT_ARRAY(struct kt_live_array) arrays;

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define REMOVE_IF(list, item, condition)                                                           \
    for (size_t i = (list).count; i-- > 0;) {                                                      \
        __typeof__((list).items) item = &(list).items[i];                                          \
        if (condition)                                                                             \
            *(item) = (list).items[--(list).count];                                                \
    }

// NOLINTEND(bugprone-macro-parentheses)

static void add_array(struct kt_live_array array)
{
    pthread_mutex_lock(&lock);
    REMOVE_IF(arrays, known, known->handle == array.handle)
    struct kt_live_array *slot = KT_PUSH(arrays);
    if (slot)
        *slot = array;
    pthread_mutex_unlock(&lock);
}

void kt_textures_add_array(uint64_t handle, CUcontext context)
{
    add_array((struct kt_live_array){ handle, context, handle, 0 });
}

uint64_t kt_texture_array_handle(const struct kt_texture_row *row)
{
    CUDA_RESOURCE_DESC resource = kt_texture_resource(row);
    return kt_texture_is_linear(&resource) ? 0 : (uintptr_t)resource.res.array.hArray;
}

static const struct kt_live_array *find_array(uint64_t handle)
{
    KT_EACH (array, arrays)
        if (array->handle == handle)
            return array;
    return NULL;
}

struct kt_live_array kt_textures_find_array(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    const struct kt_live_array *found = find_array(handle);
    struct kt_live_array array = found ? *found : (struct kt_live_array){ 0 };
    pthread_mutex_unlock(&lock);
    return array;
}

static bool lies_in(const struct object *object, uint64_t whole)
{
    const struct kt_live_array *array = find_array(kt_texture_array_handle(&object->row));
    return array && array->whole == whole;
}

void kt_textures_remove_array(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    REMOVE_IF(objects, object, lies_in(object, handle))
    REMOVE_IF(arrays, array, array->whole == handle)
    pthread_mutex_unlock(&lock);
}

void kt_textures_remove_context(CUcontext context)
{
    pthread_mutex_lock(&lock);
    REMOVE_IF(objects, object, object->context == context)
    REMOVE_IF(arrays, array, array->context == context)
    pthread_mutex_unlock(&lock);
}

int kt_textures_list(CUcontext context, struct kt_capture *capture, struct kt_error *err)
{
    int status = 0;
    pthread_mutex_lock(&lock);
    KT_EACH (object, objects) {
        if (object->context != context)
            continue;
        struct kt_texture_row *row = KT_PUSH(capture->textures);
        if (!row) {
            status = kt_no_memory(err);
            break;
        }
        *row = object->row;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* Where a call that creates or destroys an object has its parameters. A surface has no sampler and
 * no view. */
struct object_call {
    struct kt_call_param handle, resource, sampler, view;
};

static void exit_level(struct kt_api_call *call)
{
    const cuMipmappedArrayGetLevel_params *p = call->parameters;
    if (call->result == CUDA_SUCCESS)
        add_array((struct kt_live_array){ (uintptr_t)*p->pLevelArray, call->context,
                                          (uintptr_t)p->hMipmappedArray, p->level });
}

static void exit_create(struct kt_api_call *call)
{
    const struct object_call *details = call->hook->details;
    const void *sampler = kt_call_pointer(call, details->sampler);
    const void *view = kt_call_pointer(call, details->view);
    if (call->result != CUDA_SUCCESS)
        return;
    struct kt_texture_row row = { .handle = kt_call_output(call, details->handle),
                                  .surface = !sampler,
                                  .has_view = view != NULL,
                                  .array = -1 };
    memcpy(row.resource, kt_call_pointer(call, details->resource), sizeof(row.resource));
    if (sampler)
        memcpy(row.sampler, sampler, sizeof(row.sampler));
    if (view)
        memcpy(row.view, view, sizeof(row.view));
    pthread_mutex_lock(&lock);
    struct object *object = KT_PUSH(objects);
    if (object)
        *object = (struct object){ call->context, row };
    pthread_mutex_unlock(&lock);
}

static void enter_destroy(struct kt_api_call *call)
{
    const struct object_call *details = call->hook->details;
    uint64_t handle = kt_call_number(call, details->handle);
    pthread_mutex_lock(&lock);
    REMOVE_IF(objects, object, object->row.handle == handle && object->context == call->context)
    pthread_mutex_unlock(&lock);
}

#define DESTROY(type, member)                                                                      \
    .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED, .enter = enter_destroy,                         \
    KT_DETAILS(object_call, .handle = KT_PARAM(type, member))
#define CREATE(type, member, ...)                                                                  \
    .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_create,                                            \
    KT_DETAILS(object_call, .handle = KT_PARAM(type, member),                                      \
               .resource = KT_PARAM(type, pResDesc), __VA_ARGS__)

static const struct kt_hook hooks[] = {
    KT_HOOK(cuTexObjectCreate, CREATE(cuTexObjectCreate_params, pTexObject,
                                      .sampler = KT_PARAM(cuTexObjectCreate_params, pTexDesc),
                                      .view = KT_PARAM(cuTexObjectCreate_params, pResViewDesc))),
    KT_HOOK(cuSurfObjectCreate, CREATE(cuSurfObjectCreate_params, pSurfObject)),
    KT_HOOK(cuTexObjectDestroy, DESTROY(cuTexObjectDestroy_params, texObject)),
    KT_HOOK(cuSurfObjectDestroy, DESTROY(cuSurfObjectDestroy_params, surfObject)),
    KT_HOOK(cuMipmappedArrayGetLevel, .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_level),
};
KT_HOOK_TABLE(kt_texture_hooks, hooks);
