// tests/apps/kernels.cu, compiled for the CPU.
#include <cstring>
#include <dlfcn.h>
#include <iterator>
#include <utility>

#include "tests/standin/standin.h"

namespace
{
thread_local struct {
    unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;
thread_local bool faulted;

long long clock64()
{
    return static_cast<long long>(standin_now());
}

[[gnu::no_sanitize_thread]] void atomicAdd(int *word, int value)
{
    standin_see_atomic(word, sizeof(*word));
    *word += value;
}

void cudaGraphSetConditional(uint64_t handle, unsigned value)
{
    faulted |= !standin_set_condition(handle, value);
}

// Textures and surfaces hold single floats, and are sampled at the nearest element.
using cudaTextureObject_t = CUtexObject;
using cudaSurfaceObject_t = CUsurfObject;

float &texel(CUtexObject object, float x, float y = 0, float z = 0, unsigned level = 0)
{
    static thread_local float nowhere;
    float *found = standin_texel(object, x, y, z, level);
    faulted |= !found;
    return found ? *found : nowhere;
}

template <typename T> T tex1Dfetch(CUtexObject texture, int x)
{
    return texel(texture, static_cast<float>(x));
}

template <typename T> T tex2D(CUtexObject texture, float x, float y)
{
    return texel(texture, x, y);
}

template <typename T> T tex3D(CUtexObject texture, float x, float y, float z)
{
    return texel(texture, x, y, z);
}

template <typename T> T tex2DLod(CUtexObject texture, float x, float y, float level)
{
    return texel(texture, x, y, 0, static_cast<unsigned>(level));
}

template <typename T> T surf2Dread(CUsurfObject surface, int x_in_bytes, int y)
{
    return texel(surface, static_cast<float>(x_in_bytes) / sizeof(T), static_cast<float>(y));
}

template <typename T> void surf2Dwrite(T value, CUsurfObject surface, int x_in_bytes, int y)
{
    texel(surface, static_cast<float>(x_in_bytes) / sizeof(T), static_cast<float>(y)) = value;
}
} // namespace

#undef __global__
#undef __device__
#undef __constant__
#define __global__
#define __device__
#define __constant__
#define FAULT() (faulted = true)
#define SPIN_UNTIL(condition, milliseconds)                                                        \
    if (!(condition) && standin_yield(milliseconds))                                               \
    return
#include "tests/apps/kernels.cu"
#include "tools/trial/kernel.cu"

namespace
{

template <typename T> T load(const void *bytes)
{
    T value;
    std::memcpy(&value, bytes, sizeof(value));
    return value;
}

template <typename... A, size_t... I>
void call(void (*kernel)(A...), [[maybe_unused]] void **arguments, std::index_sequence<I...>)
{
    kernel(load<A>(arguments[I])...);
}

template <auto Kernel, typename... A> standin_kernel describe_as(void (*)(A...))
{
    Dl_info symbol;
    dladdr(reinterpret_cast<void *>(Kernel), &symbol);
    standin_kernel kernel = { symbol.dli_sname, 0, {}, {}, nullptr };
    const size_t sizes[] = { sizeof(A)..., 0 }, alignments[] = { alignof(A)..., 1 };
    for (size_t &i = kernel.parameter_count, end = 0; sizes[i];
         end = kernel.offsets[i] + sizes[i], i++) {
        kernel.offsets[i] = (end + alignments[i] - 1) / alignments[i] * alignments[i];
        kernel.sizes[i] = sizes[i];
    }
    kernel.run = [](const CUlaunchConfig *config, void **arguments) {
        faulted = false;
        gridDim.x = config->gridDimX;
        blockDim.x = config->blockDimX;
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
            for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
                call(Kernel, arguments, std::index_sequence_for<A...>());
        return !faulted;
    };
    return kernel;
}

template <auto Kernel> standin_kernel describe()
{
    return describe_as<Kernel>(Kernel);
}

const struct {
    const char *name;
    void *address;
    size_t size;
} variables[] = {
    { "root", &root, sizeof(node *) },
    { "tally", tally, sizeof(tally) },
    { "bias", &bias, sizeof(bias) },
    { "untouched", &untouched, sizeof(untouched) },
};

} // namespace

[[gnu::no_sanitize_thread]] unsigned standin_running_block()
{
    return blockIdx.x;
}

[[gnu::no_sanitize_thread]] unsigned standin_running_thread()
{
    return threadIdx.x;
}

const standin_kernel *standin_kernel_at(size_t index)
{
    static const standin_kernel kernels[] = {
        describe<scale>(),
        describe<img::blur<float, 1>>(),
        describe<img::blur<int, 2>>(),
        describe<chase>(),
        describe<through_variable>(),
        describe<backwards>(),
        describe<mixed>(),
        describe<copy_wide>(),
        describe<scramble>(),
        describe<overwrite>(),
        describe<read_clock>(),
        describe<crash_if>(),
        describe<gather>(),
        describe<nothing>(),
        describe<plain>(),
        describe<ncclDevKernel_Pretend>(),
        describe<append>(),
        describe<append_later>(),
        describe<sample>(),
        describe<fill>(),
        describe<divide>(),
        describe<follow>(),
        describe<untyped>(),
        describe<nvjet_hsh_8x8>(),
        describe<amp_update_scale_cuda_kernel>(),
        describe<divide_rows>(),
        describe<init_weights>(),
        describe<count_and_decide>(),
        describe<add_atomically>(),
        describe<raise_flag>(),
        describe<stripe>(),
        describe<squares>(),
        standin_sift,
        standin_probe,
        standin_digest,
        standin_node,
        standin_collect,
        standin_triton,
    };
    return index < std::size(kernels) ? &kernels[index] : nullptr;
}

const standin_kernel *standin_find_kernel(const char *name)
{
    const standin_kernel *kernel;
    for (size_t i = 0; (kernel = standin_kernel_at(i)) && std::strcmp(kernel->name, name) != 0;)
        i++;
    return kernel;
}

bool standin_find_variable(const char *name, CUdeviceptr *address, size_t *size)
{
    for (const auto &variable : variables)
        if (std::strcmp(variable.name, name) == 0) {
            *address = reinterpret_cast<CUdeviceptr>(variable.address);
            *size = variable.size;
            return true;
        }
    return false;
}

void standin_reset_variables()
{
    static unsigned char initial[std::size(variables)][16];
    static bool saved;
    for (size_t i = 0; i < std::size(variables); i++) {
        if (saved) {
            std::memcpy(variables[i].address, initial[i], variables[i].size);
            continue;
        }
        std::memcpy(initial[i], variables[i].address, variables[i].size);
        standin_add_range(reinterpret_cast<CUdeviceptr>(variables[i].address), variables[i].size,
                          CU_MEMORYTYPE_DEVICE);
    }
    saved = true;
}
