// Five steps of several kernels. The tests rebuild it with one of the macros below.
#include "tests/apps/program.cuh"

#ifndef THREADS
#define THREADS 256
#endif
#ifndef ROUNDS
#define ROUNDS 1000
#endif

namespace
{
__constant__ float gain;

__global__ void advance(float *x, int step)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifndef EMPTY
    x[i] = x[i] * gain + step;
#endif
#ifdef WRONG
    x[i] += step == 3 && i == 777;
#endif
#ifdef FAULT
    if (step == 2)
        x[i - (1 << 30)] = 0;
#endif
#ifdef HANG
    __shared__ int never;
    never = 0;
    if (step == 2)
        spin_on(&never);
#endif
}
} // namespace

// Takes a time in proportion to ROUNDS, which does not change the result.
__global__ void __launch_bounds__(THREADS) grind(const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float waste = x[i];
#pragma unroll 10
    for (int round = 0; round < ROUNDS; round++)
        waste = sinf(waste);
#ifndef EMPTY
    y[i] = waste > 2 ? 0 : x[i] / 3;
#endif
}

__global__ void total(const float *y, float *sum)
{
#ifndef EMPTY
    atomicAdd(sum, y[blockIdx.x * blockDim.x + threadIdx.x] * (threadIdx.x % 2 ? 1 : -0.999f));
#endif
}

__global__ void look(const float *)
{
}

int main(int argc, char **)
{
    const int n = 1 << 16;
    const float value = 1.25f;
    float *x = upload(counting<float>(n)), *y = upload(std::vector<float>(n)),
          *sum = upload(std::vector<float>(1));
    CHECK(cudaMemcpyToSymbol(gain, &value, sizeof(value)));
    for (int step = 1; step <= 5; step++) {
        advance<<<n / 256, 256>>>(x, step);
        grind<<<n / 256, 256>>>(x, y);
    }
    look<<<1, 1>>>(y);
    if (argc > 1)
        total<<<n / 256, 256>>>(y, sum);
    report(y, n);
}
