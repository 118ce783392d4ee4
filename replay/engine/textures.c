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

/* A handle cannot be chosen, but they are given out in order: spare objects use up those between.
 */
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

int kt_textures_create(const struct kt_replay *replay, const struct kt_placement *placement,
                       CUarray *levels, struct kt_error *err)
{
    CUmipmappedArray *wholes = calloc(replay->array_count + 1, sizeof(CUmipmappedArray));
    int status = wholes ? 0 : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < replay->array_count; i++)
        status = create_array(&replay->arrays[i], &wholes[i],
                              &levels[replay->arrays[i].first_buffer], err);
    for (size_t i = 0; status == 0 && i < replay->texture_count; i++) {
        const struct kt_texture_row *row = &replay->textures[i];
        CUDA_RESOURCE_DESC resource = kt_texture_resource(row);
        if (kt_texture_is_linear(&resource))
            kt_placement_patch(placement, &resource.res.linear.devPtr, sizeof(CUdeviceptr),
                               sizeof(CUdeviceptr));
        else if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
            resource.res.mipmap.hMipmappedArray = wholes[row->array];
        else
            resource.res.array.hArray =
                levels[replay->arrays[row->array].first_buffer + row->level];
        if (create_object(row, &resource, err) < 0)
            status = kt_error_wrap(err, "cannot restore texture or surface %" PRIu64, row->handle);
    }
    free(wholes);
    return status;
}

bool kt_textures_use(const struct kt_replay *replay, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < replay->texture_count; i++) {
        CUDA_RESOURCE_DESC resource = kt_texture_resource(&replay->textures[i]);
        if (kt_texture_is_linear(&resource) && resource.res.linear.devPtr - address < size)
            return true;
    }
    return false;
}

int kt_textures_copy(const struct kt_replay *replay, const struct kt_placement *placement,
                     const CUarray *levels, enum kt_phase moment, CUstream stream,
                     struct kt_error *err)
{
    for (const struct kt_array_row *row = replay->arrays;
         row < replay->arrays + replay->array_count; row++)
        for (uint32_t level = 0; level < kt_max(row->levels, 1); level++) {
            struct kt_array_shape shape = kt_array_shape(row, level);
            size_t region = row->first_buffer + level;
            /* Each side has both ends, and its type says which counts. */
            CUDA_MEMCPY3D copy = {
                .srcMemoryType = moment == KT_BEFORE ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_ARRAY,
                .dstMemoryType = moment == KT_BEFORE ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_DEVICE,
                .srcDevice = placement->addresses[region],
                .dstDevice = placement->addresses[region],
                .srcArray = levels[region],
                .dstArray = levels[region],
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
