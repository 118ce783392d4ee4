// Kernels for the edit loop. The tests rebuild this file with the macros below changed.
#include "tests/apps/program.cuh"

#ifndef FORMULA
#define FORMULA x[i] * gain + offset
#endif
#ifndef GAIN
#define GAIN 2
#endif
#ifndef COUNT
#define COUNT int
#endif

__constant__ float gain = GAIN;
__device__ float offset; // set by the host
__device__ int flag;

namespace
{
template <int Idle> __global__ void transform(float *x, COUNT n)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        for (long long start = clock64(); clock64() - start < Idle;)
            continue;
        x[i] = FORMULA;
    }
}
} // namespace

__global__ void overrun(int *x, int n)
{
    if (threadIdx.x <= n)
        x[threadIdx.x] = n; // one too many
}

__global__ void race(unsigned *order, unsigned *next)
{
    order[atomicAdd(next, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
}

int main(int argc, char **)
{
    const int n = 1 << 16;
    const float half = 0.5f;
    float *x = upload(counting<float>(n));
    CHECK(cudaMemcpyToSymbol(offset, &half, sizeof(half)));
    (argc > 1 ? transform<500000> : transform<1>)<<<64, 256>>>(x, n);
    race<<<256, 256>>>(upload(std::vector<unsigned>(n)), upload(std::vector<unsigned>(1)));
    overrun<<<1, 128>>>(upload(counting(100)), 100);
    report(x, n);
}
