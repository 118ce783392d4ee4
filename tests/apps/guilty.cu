// One bad launch among many, which the program learns of much later.
#include "tests/apps/program.cuh"

__global__ void store(int *x, size_t at)
{
    x[at]++;
}

__global__ void spin(int *flag)
{
    spin_on(flag);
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

static void graph(const char *)
{
    int *x = upload(counting(100));
    cudaStream_t stream = new_stream();
    cudaGraph_t recorded;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue(x, stream, 1000, 517);
    CHECK(cudaStreamEndCapture(stream, &recorded));
    CHECK(cudaGraphInstantiate(&executable, recorded));
    cudaGraphLaunch(executable, stream);
    abort_on_error();
}

static void hang(const char *)
{
    queue(upload(counting(100)), 0, 3, 0);
    spin<<<1, 1>>>(upload(std::vector<int>(1)));
    abort_on_error();
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv, { { "queued", queued }, { "graph", graph }, { "hang", hang } });
}
