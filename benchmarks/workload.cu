// workload launches COUNT | capture MIB | peek MIB [ALLOCATIONS] | small COUNT | graph GIB.
// Measures once for each line on stdin, and prints when the work began and ended. At the start it
// prints the bandwidth of the device's memory, in bytes a second. UNPINNED=1 leaves the choice of
// a core to the system.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sched.h>
#include <string>
#include <vector>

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

__global__ void layer(const unsigned long long *weights, size_t n, unsigned long long *state)
{
    const size_t first = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    unsigned long long sum = state[first];
    for (size_t i = first; i < n; i += gridDim.x * size_t(blockDim.x))
        sum += weights[i];
    state[first] = sum;
}

// As a model's inference: each node reads its own 1 GiB of weights, and rewrites 2 MiB of state.
static cudaGraphExec_t build_layers(long count)
{
    const size_t size = size_t(1) << 30, blocks = 1024, threads = 256;
    std::vector<unsigned long long *> weights(count);
    unsigned long long *state, seed = 0;
    for (auto &layer_weights : weights) {
        cudaMalloc(&layer_weights, size);
        cudaMemset(layer_weights, int(++seed), size);
        scramble<<<blocks, threads>>>(layer_weights, size / 8);
    }
    cudaMalloc(&state, blocks * threads * 8);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (auto layer_weights : weights)
        layer<<<blocks, threads, 0, stream>>>(layer_weights, size / 8, state);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    return executable;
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
    if (argc < 3)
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
    for (long i = 0; argc > 3 && i < std::atol(argv[3]); i++) {
        void *other;
        cudaMalloc(&other, 512);
    }
    cudaGraphExec_t layers = kind == "graph" ? build_layers(number) : nullptr;
    auto work = [&] {
        if (layers)
            cudaGraphLaunch(layers, 0);
        else if (kind == "launches")
            launch_empty(number);
        else if (kind == "peek")
            peek<<<1, 1>>>(x, sum);
        else if (kind == "capture")
            scramble<<<1024, 256>>>(x, size / 8);
        for (long i = 0; kind == "small" && i < number; i++)
            scramble<<<2, 256>>>(x, size / 8);
    };
    if (!layers) // its first launch is measured too
        work();
    if (!std::getenv("UNPINNED"))
        pin_this_thread();
    int kilohertz = 0, bits = 0;
    cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, 0);
    cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, 0);
    std::printf("ready %.0f\n", 2e3 * kilohertz * bits / 8);
    while (std::fflush(stdout), std::getchar() == '\n') {
        double start = now();
        work();
        std::printf("times %.6f %.6f\n", start, now());
    }
}
