// Programs with races that running one launch at a time would cure, and one that caches graphs.
#include "program.cuh"

__device__ void dawdle(unsigned microseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < microseconds * 1000ull);
}

__global__ void fill(int *values, int value)
{
    values[threadIdx.x] = value;
}

__global__ void copy_late(const volatile int *in, int *out)
{
    dawdle(2'000'000);
    out[threadIdx.x] = in[threadIdx.x];
}

__global__ void make_bounds(int *bounds, int value)
{
    cudaTriggerProgrammaticLaunchCompletion();
    dawdle(3000);
    *bounds = value;
}

// Reads its bounds before it waits for the launch that makes them.
__global__ void use_bounds(const volatile int *bounds, int *out)
{
    out[threadIdx.x] = *bounds;
    cudaGridDependencySynchronize();
}

// Loading a kernel at its first launch may wait for the GPU.
template <typename Kernel> static void load(Kernel kernel)
{
    cudaFuncAttributes unused;
    CHECK(cudaFuncGetAttributes(&unused, kernel));
}

// Frees memory on the stream that allocated it, while another stream still reads it.
static void freed(const char *)
{
    cudaStream_t owner = new_stream(), reader = new_stream();
    cudaEvent_t filled;
    int *out = upload(counting(32)), *values;
    load(copy_late);
    CHECK(cudaEventCreate(&filled));
    CHECK(cudaMallocAsync(&values, 64 << 20, owner));
    fill<<<1, 32, 0, owner>>>(values, 1);
    CHECK(cudaEventRecord(filled, owner));
    CHECK(cudaStreamWaitEvent(reader, filled));
    copy_late<<<1, 32, 0, reader>>>(values, out);
    CHECK(cudaFreeAsync(values, owner));
    CHECK(cudaStreamSynchronize(owner)); // the pool gives the memory back
    report(out, 32);
}

static void dependent_step(cudaStream_t stream, int *bounds, int *out, int step)
{
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = { 1, 32, 0, stream, &early, 1 };
    make_bounds<<<1, 1, 0, stream>>>(bounds, step);
    CHECK(cudaLaunchKernelEx(&config, use_bounds, bounds, out));
}

template <typename Body> static cudaGraph_t capture(cudaStream_t stream, Body body)
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    body();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void dependent(const char *)
{
    cudaStream_t stream = new_stream();
    int *bounds = upload(counting(1)), *out = upload(counting(32));
    load(use_bounds);
    for (int step = 1; step <= 8; step++) {
        dependent_step(stream, bounds, out, step);
        report(out, 32);
    }
}

static void dependent_graph(const char *)
{
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable;
    int *bounds = upload(counting(1)), *out = upload(counting(32));
    cudaGraph_t graph = capture(stream, [&] { dependent_step(stream, bounds, out, 2); });
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int step = 1; step <= 8; step++) {
        CHECK(cudaGraphLaunch(executable, stream));
        report(out, 32);
    }
}

// Three updates fail and are handled. At the end an allocation fails, inside a stream capture.
static void graph_cache(const char *)
{
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = nullptr;
    int *values = upload(counting(32));
    for (int i = 0; i < 20; i++) {
        cudaGraphExecUpdateResultInfo result;
        cudaGraph_t graph = capture(stream, [&] {
            for (int k = 0; k <= i / 5; k++)
                fill<<<1, 32, 0, stream>>>(values, k);
        });
        if (executable && cudaGraphExecUpdate(executable, graph, &result) != cudaSuccess) {
            cudaGetLastError();
            CHECK(cudaGraphExecDestroy(executable));
            executable = nullptr;
        }
        if (!executable)
            CHECK(cudaGraphInstantiate(&executable, graph, 0));
        CHECK(cudaGraphDestroy(graph));
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
    }
    capture(stream, [&] { CHECK(cudaMalloc(&values, 1 << 20)); });
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        { { "freed", freed },
                          { "dependent", dependent },
                          { "dependent-graph", dependent_graph },
                          { "graph-cache", graph_cache } });
}
