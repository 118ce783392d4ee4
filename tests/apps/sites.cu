// Launches through each kind of host stub that nvcc makes. A comment "site N" marks the line that
// the Nth launch must be given.
#include "tests/apps/program.cuh"

__global__ void plain(int)
{
}
static __global__ void local()
{
}
extern "C" __global__ void unmangled(int)
{
}

namespace img
{
template <typename T> __global__ void blur(T)
{
}
} // namespace img

// This has a kernel's name, but is the user's own function.
__attribute__((noinline)) void plain(float, float)
{
    plain<<<1, 1>>>(0); // site 5
    CHECK(cudaGetLastError());
}

static inline void inlined()
{
    img::blur<<<1, 1>>>(1.0); // site 6
}

// Clusters and early starts need this call, whose template has a lambda inside it.
static inline void extended()
{
    cudaLaunchConfig_t config = {};
    config.gridDim = config.blockDim = 1;
    CHECK(cudaLaunchKernelEx(&config, img::blur<int>, 1)); // site 7
}

int main()
{
    plain<<<1, 1>>>(1);        // site 1
    local<<<1, 1>>>();         // site 2
    unmangled<<<1, 1>>>(2);    // site 3
    img::blur<<<1, 1>>>(1.0f); // site 4
    plain(0.0f, 0.0f);         // calls the overload
    inlined();
    extended();
    CHECK(cudaDeviceSynchronize());
}
