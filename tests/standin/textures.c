/* CUDA arrays, and texture and surface objects. Elements are single floats; an array of any other
 * format can be made, but has no memory. As measured on the real driver, the handles of objects
 * count from 1, and a freed one is used again. One thread at a time may make or destroy them. */
#include "common/util/base.h"
#include "tests/standin/standin.h"

#define LEVEL_LIMIT 16

struct CUarray_st {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    struct standin_block block; /* all zeros once the array is destroyed */
};

struct CUmipmappedArray_st {
    unsigned level_count;
    struct CUarray_st levels[LEVEL_LIMIT];
};

static struct object {
    CUcontext context; /* NULL while the handle is free */
    CUDA_RESOURCE_DESC resource;
    bool normalised;
} objects[256];

static struct CUarray_st make_level(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level)
{
    shape.Width = kt_max(shape.Width >> level, 1);
    shape.Height = shape.Height ? kt_max(shape.Height >> level, 1) : 0;
    shape.Depth = shape.Depth ? kt_max(shape.Depth >> level, 1) : 0;
    if (shape.Format != CU_AD_FORMAT_FLOAT || shape.NumChannels != 1)
        return (struct CUarray_st){ .shape = shape };
    struct standin_block block = { .pitch = shape.Width * sizeof(float),
                                   .rows = kt_max(shape.Height, 1),
                                   .slices = kt_max(shape.Depth, 1) };
    block.bytes = standin_new(block.pitch * block.rows * block.slices);
    return (struct CUarray_st){ .shape = shape, .block = block };
}

struct standin_block standin_array_block(CUarray array)
{
    return array->block;
}

GIVES(cuArray3DGetDescriptor_v2, array->shape, CUDA_ARRAY3D_DESCRIPTOR *out, CUarray array)

CUresult cuArray3DCreate_v2(CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    TRACED(cuArray3DCreate_v2, out, shape);
    *out = standin_new(sizeof(**out));
    **out = make_level(*shape, 0);
    RETURN(CUDA_SUCCESS);
}

CUresult cuArrayDestroy(CUarray array)
{
    TRACED(cuArrayDestroy, array);
    array->block = (struct standin_block){ 0 };
    RETURN(CUDA_SUCCESS);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *out, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned level_count)
{
    TRACED(cuMipmappedArrayCreate, out, shape, level_count);
    if (level_count > LEVEL_LIMIT)
        RETURN(CUDA_ERROR_INVALID_VALUE);
    CUmipmappedArray array = *out = standin_new(sizeof(*array));
    array->level_count = level_count;
    for (unsigned level = 0; level < level_count; level++)
        array->levels[level] = make_level(*shape, level);
    RETURN(CUDA_SUCCESS);
}

CUresult cuMipmappedArrayGetLevel(CUarray *out, CUmipmappedArray array, unsigned level)
{
    TRACED(cuMipmappedArrayGetLevel, out, array, level);
    if (level >= array->level_count)
        RETURN(CUDA_ERROR_INVALID_VALUE);
    *out = &array->levels[level];
    RETURN(CUDA_SUCCESS);
}

static CUresult create_object(unsigned long long *out, const CUDA_RESOURCE_DESC *resource,
                              unsigned flags)
{
    for (size_t handle = 1; handle < KT_COUNT(objects); handle++)
        if (!objects[handle].context) {
            objects[handle] =
                (struct object){ .context = standin_context(),
                                 .resource = *resource,
                                 .normalised = flags & CU_TRSF_NORMALIZED_COORDINATES };
            *out = handle;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static struct object *find_object(unsigned long long handle)
{
    return handle < KT_COUNT(objects) && objects[handle].context ? &objects[handle] : NULL;
}

static CUresult destroy_object(unsigned long long handle)
{
    struct object *object = find_object(handle);
    if (!object)
        return CUDA_ERROR_INVALID_VALUE;
    object->context = NULL;
    return CUDA_SUCCESS;
}

void standin_forget_textures(CUcontext context)
{
    for (size_t handle = 1; handle < KT_COUNT(objects); handle++)
        if (objects[handle].context == context)
            destroy_object(handle);
}

CUresult cuTexObjectCreate(CUtexObject *out, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampler, const CUDA_RESOURCE_VIEW_DESC *view)
{
    TRACED(cuTexObjectCreate, out, resource, sampler, view);
    RETURN(create_object(out, resource, sampler->flags));
}

CUresult cuSurfObjectCreate(CUsurfObject *out, const CUDA_RESOURCE_DESC *resource)
{
    TRACED(cuSurfObjectCreate, out, resource);
    RETURN(standin_refuses(__func__) ? CUDA_ERROR_UNKNOWN : create_object(out, resource, 0));
}

CUresult cuTexObjectDestroy(CUtexObject texture)
{
    TRACED(cuTexObjectDestroy, texture);
    RETURN(destroy_object(texture));
}

CUresult cuSurfObjectDestroy(CUsurfObject surface)
{
    TRACED(cuSurfObjectDestroy, surface);
    RETURN(destroy_object(surface));
}

static struct standin_block block_of(const CUDA_RESOURCE_DESC *resource, unsigned level)
{
    switch (resource->resType) {
    case CU_RESOURCE_TYPE_LINEAR:
        return (struct standin_block){ .bytes = (unsigned char *)resource->res.linear.devPtr,
                                       .pitch = resource->res.linear.sizeInBytes,
                                       .rows = 1,
                                       .slices = 1 };
    case CU_RESOURCE_TYPE_PITCH2D:
        return (struct standin_block){ .bytes = (unsigned char *)resource->res.pitch2D.devPtr,
                                       .pitch = resource->res.pitch2D.pitchInBytes,
                                       .rows = resource->res.pitch2D.height,
                                       .slices = 1 };
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
        return resource->res.mipmap.hMipmappedArray->levels[level].block;
    default:
        return resource->res.array.hArray->block;
    }
}

/* Coordinates are never clamped or wrapped: one that is outside the resource finds no element. */
float *standin_texel(CUtexObject handle, float x, float y, float z, unsigned level)
{
    const struct object *object = find_object(handle);
    if (!object)
        return NULL;
    struct standin_block block = block_of(&object->resource, level);
    size_t width = block.pitch / sizeof(float);
    if (object->normalised) {
        x *= (float)width;
        y *= (float)block.rows;
        z *= (float)block.slices;
    }
    size_t column = (size_t)x, row = (size_t)y, slice = (size_t)z;
    if (column >= width || row >= block.rows || slice >= block.slices)
        return NULL;
    return (float *)(void *)(block.bytes + (slice * block.rows + row) * block.pitch) + column;
}
