// Launches more kernels from the GPU than the default limit on pending launches allows.
#include "tests/apps/program.cuh"

__global__ void child(int *x)
{
    *x += 1;
}

__global__ void parent(int *x)
{
    child<<<1, 1>>>(x + blockIdx.x * blockDim.x + threadIdx.x);
}

int main()
{
    CHECK(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 16384));
    int *x = upload(counting(8192));
    parent<<<32, 256>>>(x);
    report(x, 8192);
}
