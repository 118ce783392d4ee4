#include "tracer/capture/saved_textures.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/cuda_arrays.h"
#include "tracer/capture/staging.h"
#include "tracer/registry/textures.h"

/* Returns false for an array that cannot be read row by row. */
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

/* Sets texture->array to the row of the object's array, and adds that row if it is new. It sets -1
 * when the array cannot be saved. `index` is the one that the object will have in the capture. */
static int attach_array(struct kt_capture *capture, struct kt_saved_arrays *arrays,
                        struct kt_texture_row *texture, uint32_t index, struct kt_error *err)
{
    struct kt_live_array array = kt_textures_find_array(kt_texture_array_handle(texture));
    bool mipmapped = array.whole != array.handle ||
                     kt_texture_resource(texture).resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    struct kt_array_row row;
    texture->level = array.level;
    for (texture->array = 0; (size_t)texture->array < arrays->count; texture->array++)
        if (arrays->items[texture->array].handle == array.whole)
            return 0;
    if (!array.whole || !describe_array(array.whole, mipmapped, &row)) {
        texture->array = -1;
        return 0;
    }
    if (!KT_PUSH(*arrays) || !KT_PUSH(capture->arrays))
        return kt_no_memory(err);
    arrays->items[texture->array] =
        (struct kt_saved_array){ .handle = array.whole, .texture = index };
    capture->arrays.items[texture->array] = row;
    return 0;
}

static int by_handle(const void *a, const void *b)
{
    return kt_order(((const struct kt_texture_row *)a)->handle,
                    ((const struct kt_texture_row *)b)->handle);
}

int kt_saved_textures_describe(CUcontext context, struct kt_capture *capture,
                               struct kt_saved_arrays *arrays, struct kt_error *err)
{
    size_t kept = 0;
    arrays->count = 0;
    if (kt_textures_list(context, capture, err) < 0)
        return -1;
    if (capture->textures.count)
        qsort(capture->textures.items, capture->textures.count, sizeof(*capture->textures.items),
              by_handle);
    KT_EACH (texture, capture->textures) {
        bool has_array = kt_texture_array_handle(texture) != 0;
        if (has_array && attach_array(capture, arrays, texture, (uint32_t)kept, err) < 0)
            return -1;
        if (!has_array || texture->array >= 0)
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

/* Reads an array in whole rows through pinned memory, because a copy to pageable memory would wait
 * with no deadline. */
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
                      uint64_t handle, uint32_t level, struct kt_error *err)
{
    const struct kt_array_row *row = &capture->arrays.items[index];
    struct kt_buffer *buffer = &capture->buffers.items[row->first_buffer + level];
    CUarray array = (CUarray)(uintptr_t)handle;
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

int kt_saved_textures_store(struct kt_scanner *scanner, struct kt_capture *capture,
                            const struct kt_saved_arrays *arrays, enum kt_phase phase,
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
                                              .from = arrays->items[i].texture };
            if (save_level(scanner, capture, i, arrays->items[i].handle, level, err) < 0)
                return -1;
        }
    }
    return 0;
}
