#include "common/format/cuda_arrays.h"

#include <string.h>

#define ROW ((struct kt_texture_row *)0)
_Static_assert(sizeof(ROW->resource) == sizeof(CUDA_RESOURCE_DESC) &&
                   sizeof(ROW->sampler) == sizeof(CUDA_TEXTURE_DESC) &&
                   sizeof(ROW->view) == sizeof(CUDA_RESOURCE_VIEW_DESC),
               "the driver's descriptors are stored whole");

static uint64_t channel_size(uint32_t format)
{
    static const unsigned char sizes[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = 1,  [CU_AD_FORMAT_SIGNED_INT8] = 1,
        [CU_AD_FORMAT_UNSIGNED_INT16] = 2, [CU_AD_FORMAT_SIGNED_INT16] = 2,
        [CU_AD_FORMAT_HALF] = 2,           [CU_AD_FORMAT_UNSIGNED_INT32] = 4,
        [CU_AD_FORMAT_SIGNED_INT32] = 4,   [CU_AD_FORMAT_FLOAT] = 4,
    };
    /* The normalised formats are numbered in groups of three (1, 2 and 4 channels), and the groups
     * alternate between 8 and 16 bits. */
    if (format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4)
        return (format - CU_AD_FORMAT_UNORM_INT8X1) / 3 % 2 + 1;
    return format < sizeof(sizes) ? sizes[format] : 0;
}

struct kt_array_shape kt_array_shape(const struct kt_array_row *array, uint32_t level)
{
    bool layered = array->flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    if (level >= 32 || array->channels > 4 || array->width > UINT32_MAX)
        return (struct kt_array_shape){ 0 };
    return (struct kt_array_shape){ kt_max(array->width >> level, 1) * array->channels *
                                        channel_size(array->format),
                                    kt_max(array->height >> level, 1),
                                    kt_max(array->depth >> (layered ? 0 : level), 1) };
}

uint64_t kt_array_size(struct kt_array_shape shape)
{
    uint64_t size;
    if (__builtin_mul_overflow(shape.row_bytes, shape.rows, &size) ||
        __builtin_mul_overflow(size, shape.slices, &size))
        return 0;
    return size;
}

CUDA_RESOURCE_DESC kt_texture_resource(const struct kt_texture_row *texture)
{
    CUDA_RESOURCE_DESC resource;
    memcpy(&resource, texture->resource, sizeof(resource));
    return resource;
}

bool kt_texture_is_linear(const CUDA_RESOURCE_DESC *resource)
{
    return resource->resType == CU_RESOURCE_TYPE_LINEAR ||
           resource->resType == CU_RESOURCE_TYPE_PITCH2D;
}
