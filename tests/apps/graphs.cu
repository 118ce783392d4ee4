// Graphs. Each step appends a digit to a number, so the result tells what ran and in what order.

#include "tests/apps/program.cuh"

__global__ void append(unsigned *x, unsigned digit)
{
    *x = *x * 10 + digit;
}

__global__ void __cluster_dims__(2) paired(unsigned *x, unsigned digit)
{
    if (blockIdx.x == 0)
        *x = *x * 10 + digit;
}

__global__ void await_flag(int *flag, unsigned *x)
{
    *x += spin_on(flag);
}

__global__ void set_flag(int *flag)
{
    *flag = 1;
}

__global__ void loop_body(unsigned *x, cudaGraphConditionalHandle again)
{
    cudaGraphSetConditional(again, ++*x % 10 < 4);
}

static cudaStream_t stream;
static unsigned *x;

template <typename Work> static cudaGraph_t record(Work work)
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

static void launch_and_report(cudaGraphExec_t executable)
{
    CHECK(cudaGraphLaunch(executable, stream));
    report(x, 4);
    CHECK(cudaMemsetAsync(x, 0, 4, stream));
}

static void order(cudaStream_t first, cudaStream_t then)
{
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(event, first));
    CHECK(cudaStreamWaitEvent(then, event));
}

// Captures kernels among copies, memsets, a host function and a branch, and destroys the graph.
static void recorded(const char *)
{
    unsigned *host;
    cudaStream_t side = new_stream();
    CHECK(cudaMallocHost(&host, 4));
    cudaGraph_t graph = record([&] {
        append<<<1, 1, 0, stream>>>(x, 1);
        CHECK(cudaMemcpyAsync(host, x, 4, cudaMemcpyDefault, stream));
        CHECK(cudaLaunchHostFunc(
            stream, [](void *value) { *static_cast<unsigned *>(value) += 1; }, host));
        CHECK(cudaMemcpyAsync(x, host, 4, cudaMemcpyDefault, stream));
        order(stream, side);
        append<<<1, 1, 0, stream>>>(x, 3);
        CHECK(cudaMemsetAsync(x + 1, 1, 4, side));
        append<<<1, 1, 0, side>>>(x + 1, 4);
        order(side, stream);
        paired<<<2, 1, 0, stream>>>(x, 5);
        CHECK(cudaMemset2DAsync(x + 2, 4, 9, 2, 2, stream));
    });
    cudaGraphExec_t executable = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    for (int i = 0; i < 3; i++)
        launch_and_report(executable);
    CHECK(cudaGraphExecDestroy(executable));
}

struct Append : cudaKernelNodeParams {
    unsigned digit;
    void *arguments[2] = { &x, &digit };
    explicit Append(unsigned d)
        : cudaKernelNodeParams{ reinterpret_cast<void *>(append), 1, 1, 0, arguments, nullptr },
          digit(d)
    {
    }
};

struct Chain {
    cudaGraph_t graph;
    cudaGraphNode_t first, child, last;
};

static cudaGraph_t two_digits(unsigned digit)
{
    return record([&] {
        append<<<1, 1, 0, stream>>>(x, digit);
        append<<<1, 1, 0, stream>>>(x, digit + 1);
    });
}

static Chain chain(unsigned digit)
{
    Chain c;
    Append first(digit), last(digit + 3);
    CHECK(cudaGraphCreate(&c.graph, 0));
    CHECK(cudaGraphAddKernelNode(&c.first, c.graph, nullptr, 0, &first));
    CHECK(cudaGraphAddChildGraphNode(&c.child, c.graph, &c.first, 1, two_digits(digit + 1)));
    CHECK(cudaGraphAddKernelNode(&c.last, c.graph, &c.child, 1, &last));
    return c;
}

// Changes an executable graph between launches, and prints 1234, 9234, 9784, 978, 345 and 3451.
static void updated(const char *)
{
    Chain c = chain(1);
    Append nine(9), one(1);
    cudaGraphExecUpdateResultInfo result;
    cudaGraphExec_t executable = instantiate(c.graph);
    CHECK(cudaGraphKernelNodeSetParams(c.last, &nine)); // changes only the source graph
    launch_and_report(executable);
    CHECK(cudaGraphExecKernelNodeSetParams(executable, c.first, &nine));
    launch_and_report(executable);
    CHECK(cudaGraphExecChildGraphNodeSetParams(executable, c.child, two_digits(7)));
    launch_and_report(executable);
    CHECK(cudaGraphNodeSetEnabled(executable, c.last, 0));
    launch_and_report(executable);
    CHECK(cudaGraphExecUpdate(executable, chain(3).graph, &result));
    launch_and_report(executable);
    cudaGraphNodeParams general = { cudaGraphNodeTypeKernel };
    general.kernel.func = one.func;
    general.kernel.gridDim = general.kernel.blockDim = dim3(1);
    general.kernel.kernelParams = one.arguments;
    CHECK(cudaGraphExecNodeSetParams(executable, c.last, &general));
    CHECK(cudaGraphNodeSetEnabled(executable, c.last, 1));
    launch_and_report(executable);
}

// The nodes are added in the reverse of the order in which they run, and give 123.
static void reversed(const char *)
{
    cudaGraph_t graph;
    cudaGraphNode_t nodes[3];
    CHECK(cudaGraphCreate(&graph, 0));
    for (unsigned i = 3; i-- > 0;) {
        Append step(i + 1);
        CHECK(cudaGraphAddKernelNode(&nodes[i], graph, nullptr, 0, &step));
    }
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddDependencies(graph, nodes, nodes + 1, nullptr, 2));
#else
    CHECK(cudaGraphAddDependencies(graph, nodes, nodes + 1, 2));
#endif
    launch_and_report(instantiate(graph));
}

// One branch spins until the other has run.
static void spinning(const char *)
{
    cudaStream_t side = new_stream();
    int *flag = upload(std::vector<int>(1));
    launch_and_report(instantiate(record([&] {
        append<<<1, 1, 0, stream>>>(x, 4);
        order(stream, side);
        await_flag<<<1, 1, 0, stream>>>(flag, x);
        set_flag<<<1, 1, 0, side>>>(flag);
        order(side, stream);
    })));
}

// The graph allocates memory, which a launch after it uses.
static void allocating(const char *)
{
    unsigned *kept;
    launch_and_report(instantiate(record([&] {
        CHECK(cudaMallocAsync(&kept, 4, stream));
        CHECK(cudaMemsetAsync(kept, 1, 4, stream));
        append<<<1, 1, 0, stream>>>(kept, 1);
    })));
    append<<<1, 1, 0, stream>>>(kept, 2);
    report(kept, 1);
}

static void conditional(const char *)
{
    cudaGraph_t graph = two_digits(0), ignored;
    cudaGraphNode_t nodes[2], loop;
    size_t count = 2;
    cudaGraphNodeParams p = { cudaGraphNodeTypeConditional };
    CHECK(cudaGraphGetNodes(graph, nodes, &count));
    CHECK(cudaGraphConditionalHandleCreate(&p.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    p.conditional.type = cudaGraphCondTypeWhile;
    p.conditional.size = 1;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&loop, graph, &nodes[1], nullptr, 1, &p));
#else
    CHECK(cudaGraphAddNode(&loop, graph, &nodes[1], 1, &p));
#endif
    CHECK(cudaStreamBeginCaptureToGraph(stream, p.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                        cudaStreamCaptureModeGlobal));
    loop_body<<<1, 1, 0, stream>>>(x, p.conditional.handle);
    CHECK(cudaStreamEndCapture(stream, &ignored));
    launch_and_report(instantiate(graph));
}

__global__ void choose_body(unsigned *count, cudaGraphConditionalHandle handle)
{
    cudaGraphSetConditional(handle, (*count)++);
}

// A kernel selects each of a switch's three bodies in turn, and then none.
static void switching(const char *)
{
#if CUDART_VERSION >= 13000
    unsigned *count;
    cudaGraph_t graph, ignored;
    cudaGraphNode_t first, second;
    cudaGraphNodeParams p = { cudaGraphNodeTypeConditional };
    CHECK(cudaMalloc(&count, sizeof(*count)));
    CHECK(cudaMemsetAsync(count, 0, sizeof(*count), stream));
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&p.conditional.handle, graph));
    CHECK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0,
                                        cudaStreamCaptureModeGlobal));
    choose_body<<<1, 1, 0, stream>>>(count, p.conditional.handle);
    CHECK(cudaStreamEndCapture(stream, &ignored));
    size_t one = 1;
    CHECK(cudaGraphGetNodes(graph, &first, &one));
    p.conditional.type = cudaGraphCondTypeSwitch;
    p.conditional.size = 3;
    CHECK(cudaGraphAddNode(&second, graph, &first, nullptr, 1, &p));
    for (unsigned i = 0; i < p.conditional.size; i++) {
        CHECK(cudaStreamBeginCaptureToGraph(stream, p.conditional.phGraph_out[i], nullptr, nullptr,
                                            0, cudaStreamCaptureModeGlobal));
        append<<<1, 1, 0, stream>>>(x, i + 1);
        CHECK(cudaStreamEndCapture(stream, &ignored));
    }
    cudaGraphExec_t executable = instantiate(graph);
    for (int i = 0; i < 5; i++)
        launch_and_report(executable);
#endif
}

// The function allows less shared memory at the launch than its node needs.
static void lowered(const char *)
{
    CHECK(cudaFuncSetAttribute(append, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    cudaGraphExec_t executable =
        instantiate(record([] { append<<<1, 1, 100000, stream>>>(x, 1); }));
    CHECK(cudaFuncSetAttribute(append, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    launch_and_report(executable);
}

static void pageable(const char *)
{
    static unsigned value = 4;
    launch_and_report(instantiate(record([] {
        CHECK(cudaMemcpyAsync(x, &value, 4, cudaMemcpyDefault, stream));
        append<<<1, 1, 0, stream>>>(x, 1);
    })));
}

// Launches a graph of 250 kernels until that many kernels have run.
static void many(const char *launches)
{
    cudaGraphExec_t executable = instantiate(record([] {
        for (unsigned i = 0; i < 250; i++)
            append<<<1, 1, 0, stream>>>(x, i);
    }));
    for (long i = 0; i < std::atol(launches) / 250; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    report(x, 1);
}

int main(int argc, char **argv)
{
    stream = new_stream();
    x = upload(std::vector<unsigned>(4));
    return run_scenario(argc, argv,
                        { { "recorded", recorded },
                          { "updated", updated },
                          { "reversed", reversed },
                          { "spinning", spinning },
                          { "allocating", allocating },
                          { "conditional", conditional },
                          { "switching", switching },
                          { "lowered", lowered },
                          { "pageable", pageable },
                          { "many", many } });
}
