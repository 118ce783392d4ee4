#include "tracer/capture/saved_textures.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/cuda_arrays.h"
#include "tracer/capture/staging.h"
#include "tracer/core/hooks.h"

struct object {
    CUcontext context;
    struct kt_texture_row row;
};

struct array {
    uint64_t handle;
    CUcontext context;
    uint64_t whole; /* the mipmapped array that it is a level of, or its own handle */
    uint32_t level;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KT_ARRAY(struct object) objects;
static KT_ARRAY(
    struct array) arrays; /* an object may outlive its array, whose handle then dangles */

/* For each array row of the capture being taken. */
static KT_ARRAY(struct described {
    uint64_t handle;
    uint32_t texture;
}) described;

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define REMOVE_IF(list, item, condition)                                                           \
    for (size_t i = (list).count; i-- > 0;) {                                                      \
        __typeof__((list).items) item = &(list).items[i];                                          \
        if (condition)                                                                             \
            *(item) = (list).items[--(list).count];                                                \
    }

// NOLINTEND(bugprone-macro-parentheses)

static void add_array(struct array array)
{
    pthread_mutex_lock(&lock);
    REMOVE_IF(arrays, known, known->handle == array.handle)
    struct array *slot = KT_PUSH(arrays);
    if (slot)
        *slot = array;
    pthread_mutex_unlock(&lock);
}

void kt_textures_add_array(uint64_t handle, CUcontext context)
{
    add_array((struct array){ handle, context, handle, 0 });
}

static uint64_t array_of(const struct kt_texture_row *row)
{
    CUDA_RESOURCE_DESC resource = kt_texture_resource(row);
    return kt_texture_is_linear(&resource) ? 0 : (uintptr_t)resource.res.array.hArray;
}

static const struct array *find_array(uint64_t handle)
{
    KT_EACH (array, arrays)
        if (array->handle == handle)
            return array;
    return NULL;
}

static bool lies_in(const struct object *object, uint64_t whole)
{
    const struct array *array = find_array(array_of(&object->row));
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

static void exit_level(struct kt_api_call *call)
{
    const cuMipmappedArrayGetLevel_params *p = call->parameters;
    if (call->result == CUDA_SUCCESS)
        add_array((struct array){ (uintptr_t)*p->pLevelArray, call->context,
                                  (uintptr_t)p->hMipmappedArray, p->level });
}

static void exit_create(struct kt_api_call *call)
{
    const struct kt_hook *hook = call->hook;
    const void *sampler = kt_call_pointer(call, hook->value),
               *view = kt_call_pointer(call, hook->count);
    if (call->result != CUDA_SUCCESS)
        return;
    struct kt_texture_row row = { .handle = kt_call_output(call, hook->object),
                                  .surface = !sampler,
                                  .has_view = view != NULL,
                                  .array = -1 };
    memcpy(row.resource, kt_call_pointer(call, hook->source), sizeof(row.resource));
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
    uint64_t handle = kt_call_number(call, call->hook->object);
    pthread_mutex_lock(&lock);
    REMOVE_IF(objects, object, object->row.handle == handle && object->context == call->context)
    pthread_mutex_unlock(&lock);
}

static bool describe_array(uint64_t handle, bool mipmapped, struct kt_array_row *row)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    CUarray first = (CUarray)(uintptr_t)handle, level;
    *row = (struct kt_array_row){ 0 };
    while (mipmapped && kt_cu.cuMipmappedArrayGetLevel(&level, (CUmipmappedArray)(uintptr_t)handle,
                                                       row->levels) == CUDA_SUCCESS)
        first = row->levels++ ? first : level;
    if ((mipmapped && !row->levels) || kt_cu.cuArray3DGetDescriptor(&shape, first) != CUDA_SUCCESS)
        return false;
    *row = (struct kt_array_row){ .width = shape.Width,
                                  .height = shape.Height,
                                  .depth = shape.Depth,
                                  .format = shape.Format,
                                  .channels = shape.NumChannels,
                                  .flags = shape.Flags,
                                  .levels = row->levels };
    return kt_array_size(kt_array_shape(row, 0)) &&
           !(shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING));
}

/* Returns 1 when the array cannot be saved. */
static int attach_array(struct kt_capture *capture, struct kt_texture_row *texture, uint32_t index,
                        struct kt_error *err)
{
    pthread_mutex_lock(&lock);
    const struct array *found = find_array(array_of(texture));
    struct array array = found ? *found : (struct array){ 0 };
    pthread_mutex_unlock(&lock);
    bool mipmapped = array.whole != array.handle ||
                     kt_texture_resource(texture).resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    struct kt_array_row row;
    texture->level = array.level;
    for (texture->array = 0; (size_t)texture->array < described.count; texture->array++)
        if (described.items[texture->array].handle == array.whole)
            return 0;
    if (!array.whole || !describe_array(array.whole, mipmapped, &row))
        return 1;
    if (!KT_PUSH(described) || !KT_PUSH(capture->arrays))
        return kt_no_memory(err);
    described.items[texture->array] = (struct described){ array.whole, index };
    capture->arrays.items[texture->array] = row;
    return 0;
}

static int by_handle(const void *a, const void *b)
{
    return kt_order(((const struct kt_texture_row *)a)->handle,
                    ((const struct kt_texture_row *)b)->handle);
}

int kt_textures_describe(const struct kt_context *context, struct kt_capture *capture,
                         struct kt_error *err)
{
    bool whole = true;
    size_t kept = 0;
    described.count = 0;
    pthread_mutex_lock(&lock);
    KT_EACH (object, objects)
        if (object->context == context->handle && (whole &= KT_PUSH(capture->textures) != NULL))
            capture->textures.items[capture->textures.count - 1] = object->row;
    pthread_mutex_unlock(&lock);
    if (!whole)
        return kt_no_memory(err);
    if (capture->textures.count)
        qsort(capture->textures.items, capture->textures.count, sizeof(*capture->textures.items),
              by_handle);
    KT_EACH (texture, capture->textures) {
        int status = array_of(texture) ? attach_array(capture, texture, (uint32_t)kept, err) : 0;
        if (status < 0)
            return -1;
        if (status == 0)
            capture->textures.items[kept++] = *texture;
        else
            kt_capture_add_gap(capture, KT_GAP_STATE,
                               "texture or surface %" PRIu64
                               " is left out: its array is compressed, "
                               "planar or sparse, or comes from a graphics API",
                               texture->handle);
    }
    capture->textures.count = kept;
    return 0;
}

/* In whole rows, through pinned memory, so that each wait has a deadline. */
static int read_array(struct kt_scanner *scanner, CUarray array, struct kt_array_shape shape,
                      unsigned char *bytes, struct kt_error *err)
{
    uint64_t most = sizeof(scanner->tables->rows) / shape.row_bytes;
    if (!most)
        return kt_fail_unavailable(err, "an array is too wide to be read");
    for (uint64_t z = 0; z < shape.slices; z++)
        for (uint64_t y = 0; y < shape.rows; y += most) {
            CUDA_MEMCPY3D copy = { .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                   .srcArray = array,
                                   .srcY = y,
                                   .srcZ = z,
                                   .dstMemoryType = CU_MEMORYTYPE_HOST,
                                   .dstHost = scanner->tables->rows,
                                   .dstPitch = shape.row_bytes,
                                   .WidthInBytes = shape.row_bytes,
                                   .Height = kt_min(most, shape.rows - y),
                                   .Depth = 1 };
            if (KT_CU(err, cuMemcpy3DAsync, &copy, scanner->stream) < 0 ||
                kt_scanner_wait(scanner, err) < 0)
                return -1;
            bytes = mempcpy(bytes, copy.dstHost, copy.Height * shape.row_bytes);
        }
    return 0;
}

static int store_level(struct kt_scanner *scanner, struct kt_capture *capture,
                       struct kt_buffer *buffer, const unsigned char *bytes, struct kt_error *err)
{
    struct kt_source source = { .host = bytes,
                                .size = buffer->size,
                                .first_digest = capture->digests.count };
    size_t count = kt_chunk_count(buffer->size);
    struct kt_digest *digests = KT_EXTEND(capture->digests, count);
    if (!digests)
        return kt_no_memory(err);
    kt_digest_chunks(bytes, buffer->size, digests);
    if (buffer->before != KT_ABSENT &&
        !memcmp(digests, &capture->digests.items[buffer->before], count * sizeof(*digests))) {
        capture->digests.count -= count;
        buffer->after = buffer->before;
        return 0;
    }
    *(buffer->before == KT_ABSENT ? &buffer->before : &buffer->after) = source.first_digest;
    return kt_staging_store(scanner, capture, &source, 1, err);
}

static int save_level(struct kt_scanner *scanner, struct kt_capture *capture, size_t index,
                      uint32_t level, struct kt_error *err)
{
    const struct kt_array_row *row = &capture->arrays.items[index];
    struct kt_buffer *buffer = &capture->buffers.items[row->first_buffer + level];
    CUarray array = (CUarray)(uintptr_t)described.items[index].handle;
    if (row->levels &&
        KT_CU(err, cuMipmappedArrayGetLevel, &array, (CUmipmappedArray)array, level) < 0)
        return -1;
    unsigned char *bytes = malloc(buffer->size);
    int status = bytes ? read_array(scanner, array, kt_array_shape(row, level), bytes, err)
                       : kt_no_memory(err);
    if (status == 0)
        status = store_level(scanner, capture, buffer, bytes, err);
    free(bytes);
    return status;
}

int kt_textures_save(struct kt_context *context, struct kt_capture *capture, enum kt_phase phase,
                     struct kt_error *err)
{
    for (size_t i = 0; i < capture->arrays.count; i++) {
        struct kt_array_row *row = &capture->arrays.items[i];
        if (phase == KT_BEFORE)
            row->first_buffer = (uint32_t)capture->buffers.count;
        for (uint32_t level = 0; level < kt_max(row->levels, 1); level++) {
            struct kt_buffer *buffer = phase == KT_BEFORE ? KT_PUSH(capture->buffers) : NULL;
            if (phase == KT_BEFORE && !buffer)
                return kt_no_memory(err);
            if (buffer)
                *buffer = (struct kt_buffer){ .size = kt_array_size(kt_array_shape(row, level)),
                                              .before = KT_ABSENT,
                                              .after = KT_ABSENT,
                                              .memory = KT_MEMORY_ARRAY,
                                              .name = -1,
                                              .reason = KT_REASON_TEXTURE,
                                              .from = described.items[i].texture };
            if (save_level(&context->scanner, capture, i, level, err) < 0)
                return -1;
        }
    }
    return 0;
}

#define DESTROY(type, member)                                                                      \
    .flags = KT_HOOK_FOR_CAPTURES | KT_HOOK_GATED, .enter = enter_destroy,                         \
    .object = KT_PARAM(type, member)
#define CREATE(type, member)                                                                       \
    .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_create, .object = KT_PARAM(type, member),          \
    .source = KT_PARAM(type, pResDesc)

static const struct kt_hook hooks[] = {
    KT_HOOK(cuTexObjectCreate, CREATE(cuTexObjectCreate_params, pTexObject),
            .value = KT_PARAM(cuTexObjectCreate_params, pTexDesc),
            .count = KT_PARAM(cuTexObjectCreate_params, pResViewDesc)),
    KT_HOOK(cuSurfObjectCreate, CREATE(cuSurfObjectCreate_params, pSurfObject)),
    KT_HOOK(cuTexObjectDestroy, DESTROY(cuTexObjectDestroy_params, texObject)),
    KT_HOOK(cuSurfObjectDestroy, DESTROY(cuSurfObjectDestroy_params, surfObject)),
    KT_HOOK(cuMipmappedArrayGetLevel, .flags = KT_HOOK_FOR_CAPTURES, .exit = exit_level),
};
KT_HOOK_TABLE(kt_texture_hooks, hooks);
