// workload launches COUNT | capture MIB | peek MIB | small COUNT. Measures once for each line on
// stdin, and prints when the work began and ended.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sched.h>
#include <string>

__global__ void empty()
{
}

__global__ void scramble(unsigned long long *x, size_t n)
{
    for (size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; i < n;
         i += gridDim.x * size_t(blockDim.x)) {
        unsigned long long z = (x[i] + i + 1) * 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        x[i] = z ^ z >> 27;
    }
}

__global__ void peek(const unsigned long long *x, unsigned long long *sum)
{
    *sum += *x;
}

static double now()
{
    cudaError_t error = cudaDeviceSynchronize();
    if (error != cudaSuccess) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
        std::exit(1);
    }
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
        .count();
}

static void launch_empty(long count)
{
    for (long i = 0; i < count; i++)
        empty<<<1, 1>>>();
}

// On the same core in every process, because cores differ by more than the tools do.
static void pin_this_thread()
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    int last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last, &allowed))
        last--;
    CPU_ZERO(&one);
    CPU_SET(last, &one);
    sched_setaffinity(0, sizeof(one), &one);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const std::string kind = argv[1];
    const long number = std::atol(argv[2]);
    const size_t size = kind == "launches" ? 0 : kind == "small" ? 4096 : size_t(number) << 20;
    unsigned long long *x = nullptr, *sum = nullptr;
    cudaMalloc(&x, size);
    cudaMemset(x, 0, size);
    if (kind == "peek") {
        cudaMalloc(&sum, sizeof(*sum));
        scramble<<<1024, 256>>>(x, size / 8);
    }
    auto work = [&] {
        if (kind == "launches")
            launch_empty(number);
        else if (kind == "peek")
            peek<<<1, 1>>>(x, sum);
        else if (kind == "capture")
            scramble<<<1024, 256>>>(x, size / 8);
        for (long i = 0; kind == "small" && i < number; i++)
            scramble<<<2, 256>>>(x, size / 8);
    };
    work();
    pin_this_thread();
    std::printf("ready\n");
    while (std::fflush(stdout), std::getchar() == '\n') {
        double start = now();
        work();
        std::printf("times %.6f %.6f\n", start, now());
    }
}
