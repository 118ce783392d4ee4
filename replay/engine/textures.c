#include "replay/engine/textures.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/cuda_arrays.h"

static int create_array(const struct kt_array_row *row, CUmipmappedArray *whole, CUarray *levels,
                        struct kt_error *err)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = { row->width,    row->height,
                                      row->depth,    (CUarray_format)row->format,
                                      row->channels, row->flags };
    if (!row->levels)
        return KT_CU(err, cuArray3DCreate, levels, &shape);
    if (KT_CU(err, cuMipmappedArrayCreate, whole, &shape, row->levels) < 0)
        return -1;
    for (uint32_t level = 0; level < row->levels; level++)
        if (KT_CU(err, cuMipmappedArrayGetLevel, &levels[level], *whole, level) < 0)
            return -1;
    return 0;
}

/* A handle cannot be chosen, but the driver gives them out in order. Spare objects therefore use up
 * the handles below the recorded one. */
static int create_object(const struct kt_texture_row *row, const CUDA_RESOURCE_DESC *resource,
                         struct kt_error *err)
{
    CUDA_TEXTURE_DESC sampler;
    CUDA_RESOURCE_VIEW_DESC view;
    unsigned long long handle = 0;
    memcpy(&sampler, row->sampler, sizeof(sampler));
    memcpy(&view, row->view, sizeof(view));
    for (int spares = 0; handle < row->handle && spares < 1 << 20; spares++)
        if ((row->surface ? KT_CU(err, cuSurfObjectCreate, &handle, resource)
                          : KT_CU(err, cuTexObjectCreate, &handle, resource, &sampler,
                                  row->has_view ? &view : NULL)) < 0)
            return -1;
    return handle == row->handle ? 0
                                 : kt_fail_unavailable(err, "this driver gives it another handle");
}

/* Where the levels of an array start in the set. */
static size_t first_level(const struct kt_replay *replay, size_t array)
{
    size_t count = 0;
    for (size_t i = 0; i < array; i++)
        count += kt_max(replay->arrays[i].levels, 1);
    return count;
}

int kt_textures_create(struct kt_texture_set *set, const struct kt_replay *replay,
                       const struct kt_placement *placement, struct kt_error *err)
{
    CUmipmappedArray *wholes = calloc(replay->array_count + 1, sizeof(CUmipmappedArray));
    set->levels = calloc(first_level(replay, replay->array_count) + 1, sizeof(CUarray));
    int status = wholes && set->levels ? 0 : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < replay->array_count; i++)
        status =
            create_array(&replay->arrays[i], &wholes[i], &set->levels[first_level(replay, i)], err);
    for (size_t i = 0; status == 0 && i < replay->texture_count; i++) {
        const struct kt_texture_row *row = &replay->textures[i];
        CUDA_RESOURCE_DESC resource = kt_texture_resource(row);
        if (kt_texture_is_linear(&resource))
            kt_placement_patch(placement, &resource.res.linear.devPtr, sizeof(CUdeviceptr),
                               sizeof(CUdeviceptr));
        else if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
            resource.res.mipmap.hMipmappedArray = wholes[row->array];
        else
            resource.res.array.hArray = set->levels[first_level(replay, row->array) + row->level];
        if (create_object(row, &resource, err) < 0)
            status = kt_error_wrap(err, "cannot restore texture or surface %" PRIu64, row->handle);
    }
    free(wholes);
    return status;
}

bool kt_textures_read_a_variable(const struct kt_replay *replay)
{
    for (size_t i = 0; i < replay->texture_count; i++) {
        CUDA_RESOURCE_DESC resource = kt_texture_resource(&replay->textures[i]);
        for (size_t r = 0; kt_texture_is_linear(&resource) && r < replay->region_count; r++)
            if (replay->regions[r].variable &&
                resource.res.linear.devPtr - replay->regions[r].address < replay->regions[r].size)
                return true;
    }
    return false;
}

int kt_textures_copy(const struct kt_texture_set *set, const struct kt_replay *replay,
                     const struct kt_placement *placement, enum kt_phase phase, CUstream stream,
                     struct kt_error *err)
{
    const CUarray *array = set->levels;
    for (const struct kt_array_row *row = replay->arrays;
         row < replay->arrays + replay->array_count; row++)
        for (uint32_t level = 0; level < kt_max(row->levels, 1); level++, array++) {
            struct kt_array_shape shape = kt_array_shape(row, level);
            size_t region = row->first_buffer + level;
            /* Both sides name the array and the plain memory; the memory types pick one each. */
            CUDA_MEMCPY3D copy = {
                .srcMemoryType = phase == KT_BEFORE ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_ARRAY,
                .dstMemoryType = phase == KT_BEFORE ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_DEVICE,
                .srcDevice = placement->addresses[region],
                .dstDevice = placement->addresses[region],
                .srcArray = *array,
                .dstArray = *array,
                .srcPitch = shape.row_bytes,
                .dstPitch = shape.row_bytes,
                .srcHeight = shape.rows,
                .dstHeight = shape.rows,
                .WidthInBytes = shape.row_bytes,
                .Height = shape.rows,
                .Depth = shape.slices,
            };
            if (KT_CU(err, cuMemcpy3DAsync, &copy, stream) < 0)
                return -1;
        }
    return 0;
}
