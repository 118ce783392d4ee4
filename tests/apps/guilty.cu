// Programs that make one bad launch among many, and learn of it only much later.
#include "tests/apps/program.cuh"

__global__ void store(int *x, size_t at)
{
    x[at]++;
}

__global__ void spin(int *flag)
{
    spin_on(flag);
}

// Element 777 gets a NaN, or is off by one, at one step.
__constant__ int nan_at, wrong_at;

__global__ void evolve(float *x, float **self, int step)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = sqrtf(x[i] + (step == nan_at && i == 777 ? -1e9f : step));
    *self = x + step;
    x[i] += step == wrong_at && i == 777;
}

static void queue(int *x, cudaStream_t stream, int count, int guilty)
{
    for (int i = 1; i <= count; i++)
        store<<<1, 1, 0, stream>>>(x, i == guilty ? size_t(1) << 36 : i % 100);
}

static void abort_on_error()
{
    if (cudaDeviceSynchronize() != cudaSuccess)
        std::abort();
}

static void queued(const char *)
{
    queue(upload(counting(100)), 0, 1000, 517);
    abort_on_error();
}

template <typename Work> static void launch_as_graph(Work work)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t recorded;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work(stream);
    CHECK(cudaStreamEndCapture(stream, &recorded));
    CHECK(cudaGraphInstantiate(&executable, recorded));
    cudaGraphLaunch(executable, stream);
}

static void graph(const char *)
{
    int *x = upload(counting(100));
    launch_as_graph([x](cudaStream_t stream) { queue(x, stream, 1000, 517); });
    abort_on_error();
}

static void hang(const char *)
{
    queue(upload(counting(100)), 0, 3, 0);
    spin<<<1, 1>>>(upload(std::vector<int>(1)));
    abort_on_error();
}

template <bool in_graph> static void run_steps(const int &planted, const char *step)
{
    const int at = std::atoi(step);
    float *x = upload(counting<float>(1 << 16)), **self = upload(std::vector<float *>(1));
    CHECK(cudaMemcpyToSymbol(planted, &at, sizeof(at)));
    CHECK(cudaDeviceSynchronize());
    auto steps = [=](cudaStream_t stream) {
        for (int i = 1; i <= (in_graph ? 500 : 5000); i++)
            evolve<<<256, 256, 0, stream>>>(x, self, i);
    };
    if (in_graph)
        launch_as_graph(steps);
    else
        steps(0);
    report(x, 1 << 16);
}

int main(int argc, char **argv)
{
    return run_scenario(
        argc, argv,
        { { "queued", queued },
          { "graph", graph },
          { "hang", hang },
          { "nan", [](const char *step) { run_steps<false>(nan_at, step); } },
          { "wrong", [](const char *step) { run_steps<false>(wrong_at, step); } },
          { "graph-nan", [](const char *step) { run_steps<true>(nan_at, step); } },
          { "graph-wrong", [](const char *step) { run_steps<true>(wrong_at, step); } } });
}
