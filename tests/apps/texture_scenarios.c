/* Scenarios whose kernel reads textures and writes surfaces. Every resource holds counting floats,
 * so the printed values tell which element of which resource was read. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/apps/scenario.h"

#define THREADS 8
#define TEXTURES 5

static CUDA_ARRAY3D_DESCRIPTOR floats(size_t width, size_t height, size_t depth, unsigned flags)
{
    return (CUDA_ARRAY3D_DESCRIPTOR){ .Width = width,
                                      .Height = height,
                                      .Depth = depth,
                                      .Format = CU_AD_FORMAT_FLOAT,
                                      .NumChannels = 1,
                                      .Flags = flags };
}

static void fill(CUarray array, size_t first)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    CHECK(cuArray3DGetDescriptor(&shape, array));
    size_t depth = kt_max(shape.Depth, 1), count = shape.Width * shape.Height * depth;
    float *values = malloc(count * sizeof(*values));
    for (size_t i = 0; values && i < count; i++)
        values[i] = (float)(first + i);
    CUDA_MEMCPY3D copy = { .srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = values,
                           .srcPitch = shape.Width * sizeof(float),
                           .srcHeight = shape.Height,
                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                           .dstArray = array,
                           .WidthInBytes = shape.Width * sizeof(float),
                           .Height = shape.Height,
                           .Depth = depth };
    CHECK(cuMemcpy3D(&copy));
    free(values);
}

/* The driver demands that reserved bytes be zero, which an initialiser does not promise for the
 * larger members of a union. */
static CUDA_RESOURCE_DESC resource_of(CUresourcetype type)
{
    CUDA_RESOURCE_DESC resource;
    memset(&resource, 0, sizeof(resource));
    resource.resType = type;
    return resource;
}

static CUDA_RESOURCE_DESC over(CUarray array)
{
    CUDA_RESOURCE_DESC resource = resource_of(CU_RESOURCE_TYPE_ARRAY);
    resource.res.array.hArray = array;
    return resource;
}

static CUDA_RESOURCE_DESC new_array(CUDA_ARRAY3D_DESCRIPTOR shape)
{
    CUarray array;
    CHECK(cuArray3DCreate(&array, &shape));
    fill(array, 0);
    return over(array);
}

static CUDA_RESOURCE_DESC new_linear(void)
{
    CUDA_RESOURCE_DESC resource = resource_of(CU_RESOURCE_TYPE_LINEAR);
    resource.res.linear.devPtr = ramp(100);
    resource.res.linear.format = CU_AD_FORMAT_FLOAT;
    resource.res.linear.numChannels = 1;
    resource.res.linear.sizeInBytes = 100 * sizeof(float);
    return resource;
}

static CUDA_RESOURCE_DESC new_pitched(void)
{
    CUDA_RESOURCE_DESC resource = resource_of(CU_RESOURCE_TYPE_PITCH2D);
    resource.res.pitch2D.devPtr = ramp(4 * 128);
    resource.res.pitch2D.format = CU_AD_FORMAT_FLOAT;
    resource.res.pitch2D.numChannels = 1;
    resource.res.pitch2D.width = 100;
    resource.res.pitch2D.height = 4;
    resource.res.pitch2D.pitchInBytes = 128 * sizeof(float);
    return resource;
}

/* Level N counts from 1000 times N. */
static CUDA_RESOURCE_DESC new_mipmapped(CUarray levels[3])
{
    CUDA_RESOURCE_DESC resource = resource_of(CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
    CUDA_ARRAY3D_DESCRIPTOR shape = floats(32, 16, 0, CUDA_ARRAY3D_SURFACE_LDST);
    CHECK(cuMipmappedArrayCreate(&resource.res.mipmap.hMipmappedArray, &shape, 3));
    for (unsigned i = 0; i < 3; i++) {
        CHECK(cuMipmappedArrayGetLevel(&levels[i], resource.res.mipmap.hMipmappedArray, i));
        fill(levels[i], 1000 * i);
    }
    return resource;
}

static CUtexObject texture(CUDA_RESOURCE_DESC resource, const CUDA_RESOURCE_VIEW_DESC *view)
{
    CUtexObject object;
    CUDA_TEXTURE_DESC sampler = { .addressMode = { CU_TR_ADDRESS_MODE_CLAMP,
                                                   CU_TR_ADDRESS_MODE_CLAMP,
                                                   CU_TR_ADDRESS_MODE_CLAMP } };
    if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
        sampler.flags = CU_TRSF_NORMALIZED_COORDINATES;
        sampler.maxMipmapLevelClamp = 2;
    }
    CHECK(cuTexObjectCreate(&object, &resource, &sampler, view));
    return object;
}

static CUsurfObject surface(CUDA_RESOURCE_DESC resource)
{
    CUsurfObject object;
    CHECK(cuSurfObjectCreate(&object, &resource));
    return object;
}

/* Two objects are destroyed and one outlives its array, so the handles in use are not the first. */
static void sample_twice(long unused)
{
    struct textures all;
    CUarray levels[3];
    float row[TEXTURES];
    CUDA_RESOURCE_DESC linear = new_linear(), gone = new_array(floats(8, 8, 0, 0));
    CUDA_RESOURCE_DESC canvas = new_array(floats(33, 9, 0, CUDA_ARRAY3D_SURFACE_LDST));
    CUDA_RESOURCE_VIEW_DESC view = { .format = CU_RES_VIEW_FORMAT_FLOAT_1X32,
                                     .width = 1000,
                                     .height = FLAT_HEIGHT };
    CUtexObject spare_texture = texture(linear, NULL);
    texture(gone, NULL);
    all.linear = texture(linear, NULL);
    all.pitched = texture(new_pitched(), NULL);
    all.flat = texture(new_array(floats(1000, FLAT_HEIGHT, 0, 0)), &view);
    all.volume = texture(new_array(floats(9, 5, 4, 0)), NULL);
    all.mipmapped = texture(new_mipmapped(levels), NULL);
    CUsurfObject spare_surface = surface(canvas);
    all.canvas = surface(canvas);
    all.second_level = surface(over(levels[1]));
    CHECK(cuTexObjectDestroy(spare_texture));
    CHECK(cuSurfObjectDestroy(spare_surface));
    CHECK(cuArrayDestroy(gone.res.array.hArray));
    CUdeviceptr out = upload(NULL, THREADS * sizeof(row));
    for (int i = 0; i < 2; i++) {
        CHECK(cuMemsetD8Async(out, 0, THREADS * sizeof(row), NULL));
        LAUNCH("sample", 1, THREADS, &out, &all);
    }
    CHECK(cuMemcpyDtoH(row, out + sizeof(row), sizeof(row)));
    printf("%g %g %g %g %g\n", row[0], row[1], row[2], row[3], row[4]);
    account(out, THREADS * sizeof(row));
}

/* A texture that the kernel does not use lies over a block-compressed array. */
static void beside_compressed(long unused)
{
    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = 16, .Height = 16, .Format = CU_AD_FORMAT_BC1_UNORM, .NumChannels = 4
    };
    CHECK(cuArray3DCreate(&array, &shape));
    texture(over(array), NULL);
    sample_twice(0);
}

static void after_reset(long unused)
{
    texture(new_array(floats(7, 7, 0, 0)), NULL);
    CHECK(cuDevicePrimaryCtxReset(0));
    use_device(0);
    sample_twice(0);
}

const struct scenario texture_scenarios[] = {
    { "textures", sample_twice },
    { "textures-compressed", beside_compressed },
    { "textures-reset", after_reset },
    { 0 },
};
