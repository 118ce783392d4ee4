// workload launches COUNT | capture MIB. Prints its measurements as JSON, waits for a line on
// stdin so that its memory can be measured, and exits.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void empty()
{
}

__global__ void scramble(unsigned long long *x, size_t n)
{
    for (size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; i < n; i += gridDim.x * size_t(blockDim.x)) {
        unsigned long long z = (x[i] + i + 1) * 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        x[i] = z ^ z >> 27;
    }
}

static double now()
{
    cudaError_t error = cudaDeviceSynchronize();
    if (error != cudaSuccess) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
        std::exit(1);
    }
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

static void launch_empty(long count)
{
    for (long i = 0; i < count; i++)
        empty<<<1, 1>>>();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long number = std::atol(argv[2]);
    double start;
    if (std::strcmp(argv[1], "launches") == 0) {
        launch_empty(number / 10);
        start = now();
        launch_empty(number);
    } else {
        unsigned long long *x;
        size_t size = size_t(number) << 20;
        cudaMalloc(&x, size);
        cudaMemset(x, 0, size);
        scramble<<<1024, 256>>>(x, size / 8);
        start = now();
        scramble<<<1024, 256>>>(x, size / 8);
    }
    std::printf("{\"start\": %.6f, \"end\": %.6f}\n", start, now());
    std::fflush(stdout);
    std::getchar();
}
