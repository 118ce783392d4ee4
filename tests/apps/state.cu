// Launches that depend on state beyond their arguments. Needs Hopper.
#include <cassert>
#include <cooperative_groups.h>
#include <cuda.h>
#include <dlfcn.h>
#include <string>
#include <unistd.h>

#include "tests/apps/program.cuh"

namespace cg = cooperative_groups;

__global__ void add_one(int *x)
{
    x[threadIdx.x] += 1;
}

struct Textures {
    cudaTextureObject_t linear, pitched, flat, layered, volume, mipmapped;
};
__constant__ Textures textures;

__global__ void sample(float *out, cudaSurfaceObject_t surface, cudaSurfaceObject_t second_level)
{
    const Textures &t = textures;
    int i = threadIdx.x;
    float sum = tex1Dfetch<float>(t.linear, i) + tex2D<float>(t.pitched, i, 1) +
                tex2D<float>(t.flat, i / 7.f, 0.3f) + tex2DLayered<float>(t.layered, i, 2, i % 3) +
                tex3D<float>(t.volume, i, 3, i % 4) +
                tex2DLod<float>(t.mipmapped, i / 8.f, 0.5f, 2);
    out[i] = sum;
    surf2Dwrite(surf2Dread<float>(surface, 4 * i, 3) + sum, surface, 4 * i, 3);
    surf2Dwrite(sum, second_level, 4 * i, 1);
}

static const cudaChannelFormatDesc one_float = cudaCreateChannelDesc<float>();

static cudaArray_t fill(cudaArray_t array, size_t width, size_t height, size_t depth)
{
    std::vector<float> values = counting<float>(width * height * depth);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = { values.data(), width * sizeof(float), width, height };
    copy.dstArray = array;
    copy.extent = { width, height, depth };
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
    return array;
}

static cudaResourceDesc over(cudaArray_t array)
{
    cudaResourceDesc resource = {};
    resource.res.array.array = array;
    return resource;
}

static cudaResourceDesc new_array(size_t width, size_t height, size_t depth, unsigned flags)
{
    cudaArray_t array;
    CHECK(cudaMalloc3DArray(&array, &one_float, { width, height, depth }, flags));
    return over(fill(array, width, height, depth ? depth : 1));
}

static cudaTextureObject_t texture(const cudaResourceDesc &resource, bool smooth = false)
{
    cudaTextureObject_t object;
    cudaTextureDesc sampler = {};
    sampler.normalizedCoords = smooth;
    sampler.filterMode = smooth ? cudaFilterModeLinear : cudaFilterModePoint;
    sampler.maxMipmapLevelClamp = 2;
    CHECK(cudaCreateTextureObject(&object, &resource, &sampler, nullptr));
    return object;
}

static void use_textures(const char *)
{
    cudaResourceDesc linear = { cudaResourceTypeLinear }, pitched = { cudaResourceTypePitch2D };
    cudaResourceDesc mipmapped = { cudaResourceTypeMipmappedArray }, gone = new_array(8, 8, 0, 0);
    linear.res.linear = { upload(counting<float>(100)), one_float, 400 };
    pitched.res.pitch2D = { upload(counting<float>(512)), one_float, 100, 4, 512 };
    cudaArray_t levels[3];
    CHECK(cudaMallocMipmappedArray(&mipmapped.res.mipmap.mipmap, &one_float, { 32, 16, 0 }, 3,
                                   cudaArraySurfaceLoadStore));
    for (int i = 0; i < 3; i++) {
        CHECK(cudaGetMipmappedArrayLevel(&levels[i], mipmapped.res.mipmap.mipmap, i));
        fill(levels[i], 32 >> i, 16 >> i, 1);
    }
    // One handle is freed, and one outlives its array, so that those in use are not the first few.
    cudaTextureObject_t spare = texture(linear);
    texture(gone);
    Textures all = { texture(linear),
                     texture(pitched),
                     texture(new_array(1000, 700, 0, 0), true),
                     texture(new_array(9, 5, 3, cudaArrayLayered)),
                     texture(new_array(9, 5, 4, 0)),
                     texture(mipmapped, true) };
    cudaResourceDesc canvas = new_array(33, 9, 0, cudaArraySurfaceLoadStore),
                     level = over(levels[1]);
    cudaSurfaceObject_t surface, second_level;
    CHECK(cudaCreateSurfaceObject(&surface, &canvas));
    CHECK(cudaCreateSurfaceObject(&second_level, &level));
    CHECK(cudaDestroyTextureObject(spare));
    CHECK(cudaFreeArray(gone.res.array.array));
    CHECK(cudaMemcpyToSymbol(textures, &all, sizeof(all)));
    float *out = upload(std::vector<float>(8));
    sample<<<1, 8>>>(out, surface, second_level);
    sample<<<1, 8>>>(out, surface, second_level);
    report(out, 8);
}

// The tensor is reachable only through the descriptor.
__global__ void load_tile(char tag, const __grid_constant__ CUtensorMap given,
                          const CUtensorMap *stored, int *out)
{
    __shared__ alignas(128) int tile[8][8];
    __shared__ alignas(8) unsigned long long arrived;
    unsigned barrier = __cvta_generic_to_shared(&arrived), done = 0;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;"
                 "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%1], [%2, {8, 16}], [%0];" ::"r"(barrier),
                 "r"(unsigned(__cvta_generic_to_shared(tile))), "l"(stored ? stored : &given)
                 : "memory");
    for (int tries = 0; !done && tries < 1000000; tries++)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, "
                     "1, 0, p; }"
                     : "=r"(done)
                     : "r"(barrier)
                     : "memory");
    for (int i = 0; i < 64; i++)
        out[i] += tile[i / 8][i % 8] + tag;
}

static void use_tma(const char *)
{
    auto encode = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuTensorMapEncodeTiled"));
    const cuuint64_t shape[] = { 64, 64 }, stride = 256;
    const cuuint32_t box[] = { 8, 8 }, steps[] = { 1, 1 };
    CUtensorMap map, none = {};
    if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, upload(counting(4100)), shape, &stride, box,
               steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
        std::exit(1);
    int *out = upload(std::vector<int>(65));
    load_tile<<<1, 1>>>(1, map, nullptr, out);
    load_tile<<<1, 1>>>(2, none, upload(std::vector<CUtensorMap>{ map }), out);
    report(out, 64);
}

// Each block reads the far end of its neighbour's shared memory.
__global__ void neighbours(int *x, int words)
{
    extern __shared__ int shared[];
    cg::cluster_group cluster = cg::this_cluster();
    shared[words - 1] = x[blockIdx.x];
    cluster.sync();
    x[blockIdx.x] = cluster.map_shared_rank(shared, (cluster.block_rank() + 1) %
                                                        cluster.num_blocks())[words - 1] *
                    3;
    cluster.sync();
}

static void use_clusters(const char *)
{
    int *x = upload(counting(32));
    CHECK(cudaFuncSetAttribute(neighbours, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000));
    CHECK(cudaFuncSetAttribute(neighbours, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    for (auto [blocks, words] : { std::pair{ 4u, 50000 }, std::pair{ 16u, 100 } }) {
        cudaLaunchAttribute cluster = { cudaLaunchAttributeClusterDimension };
        cluster.val.clusterDim = { blocks, 1, 1 };
        cudaLaunchConfig_t config = { 32, 1, words * sizeof(int), nullptr, &cluster, 1 };
        CHECK(cudaLaunchKernelEx(&config, neighbours, x, words));
    }
    report(x, 32);
}

__global__ void rotate(int *x)
{
    int next = x[(blockIdx.x + 1) % gridDim.x];
    cg::this_grid().sync();
    x[blockIdx.x] = next;
}

static void cooperate(const char *)
{
    int *x = upload(counting(100));
    void *arguments[] = { &x };
    CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void *>(rotate), 100, 1, arguments));
    report(x, 100);
}

struct Huge {
    int values[8187];
    int *out;
};
static_assert(sizeof(Huge) == 32760);

__global__ void sum_parameters(const __grid_constant__ Huge huge, int last)
{
    for (int value : huge.values)
        *huge.out += value + last;
}

static void use_parameters(const char *)
{
    static Huge huge;
    std::memcpy(huge.values, counting(8187).data(), sizeof(huge.values));
    huge.out = upload(counting(1));
    sum_parameters<<<1, 1>>>(huge, 5);
    report(huge.out, 1);
}

__global__ void talk(int *x, int limit)
{
    printf("x is %d, %s\n", ++*x, "says the GPU");
    assert(*x < limit);
}

static void print_and_assert(const char *)
{
    int *x = upload(counting(1));
    talk<<<1, 1>>>(x, 3);
    report(x, 1);
    talk<<<1, 1>>>(x, 3);
    report(x, 1);
}

static void use_host_memory(const char *)
{
    int *mapped, *heap = new int[8](), *through;
    CHECK(cudaHostAlloc(&mapped, 32, cudaHostAllocMapped));
    CHECK(cudaHostRegister(heap, 32, cudaHostRegisterMapped));
    CHECK(cudaHostGetDevicePointer(&through, heap, 0));
    std::memset(mapped, 1, 32);
    add_one<<<1, 8>>>(mapped);
    add_one<<<1, 8>>>(through);
    report(mapped, 8);
}

static void share_with_child(const char *)
{
    int *x = upload(counting(8));
    cudaIpcMemHandle_t handle;
    CHECK(cudaIpcGetMemHandle(&handle, x));
    std::string command = "/proc/" + std::to_string(getpid()) + "/exe ipc-child ";
    for (unsigned char byte : handle.reserved)
        command += { char('a' + byte / 16), char('a' + byte % 16) };
    if (std::system(command.c_str()))
        std::exit(1);
    report(x, 8);
}

static void use_parents_memory(const char *text)
{
    cudaIpcMemHandle_t handle;
    void *x;
    for (char &byte : handle.reserved)
        byte = char((text[0] - 'a') * 16 + text[1] - 'a'), text += 2;
    CHECK(cudaIpcOpenMemHandle(&x, handle, cudaIpcMemLazyEnablePeerAccess));
    add_one<<<1, 8>>>(static_cast<int *>(x));
    CHECK(cudaDeviceSynchronize());
}

static void reset_between(const char *)
{
    for (int i = 0; i < 2; i++) {
        int *x = upload(counting(8 + i));
        add_one<<<1, 8>>>(x);
        report(x, 8);
        CHECK(cudaDeviceReset());
    }
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        { { "textures", use_textures },
                          { "tma", use_tma },
                          { "clusters", use_clusters },
                          { "cooperative", cooperate },
                          { "parameters", use_parameters },
                          { "assert", print_and_assert },
                          { "host", use_host_memory },
                          { "ipc", share_with_child },
                          { "ipc-child", use_parents_memory },
                          { "reset", reset_between } });
}
