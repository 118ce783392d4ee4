// A NaN is written in a green context or in the body of a conditional node, and an ordinary launch
// then copies it. With "fault", the green context's kernel faults instead.
#include <cmath>
#include <cuda.h>
#include <dlfcn.h>

#include "program.cuh"

__global__ void poison(float *out)
{
    out[threadIdx.x] = sqrtf(-1 - out[threadIdx.x]);
}

__global__ void copy(const float *in, float *out)
{
    out[threadIdx.x] = in[threadIdx.x];
}

// Finds a function of the driver, so that the program need not be linked with it.
template <typename Function> static Function *driver(const char *name)
{
    return reinterpret_cast<Function *>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}
#define DRIVER(name, ...) CHECK(cudaError_t(driver<decltype(name)>(#name)(__VA_ARGS__)))

static float *target(float *x, const char *how)
{
    return std::strcmp(how, "fault") == 0 ? x + (1ull << 36) : x;
}

static void copy_out(const float *x)
{
    float *out = upload(std::vector<float>(32));
    copy<<<1, 32>>>(x, out);
    report(out, 32);
}

// With "current", the green context is made current, and its default stream is used.
static void green(const char *how)
{
    float *x = upload(std::vector<float>(32));
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUgreenCtx context;
    CUcontext primary, converted;
    CUstream stream = nullptr;
    unsigned groups = 1;
    DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
    DRIVER(cuDevSmResourceSplitByCount, &part, &groups, &all, nullptr, 0, 16);
    DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
    DRIVER(cuGreenCtxCreate, &context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    DRIVER(cuCtxGetCurrent, &primary);
    if (std::strcmp(how, "current") == 0) {
        DRIVER(cuCtxFromGreenCtx, &converted, context);
        DRIVER(cuCtxSetCurrent, converted);
    }
#if CUDA_VERSION >= 12050
    if (std::strcmp(how, "current") != 0)
        DRIVER(cuGreenCtxStreamCreate, &stream, context, CU_STREAM_NON_BLOCKING, 0);
#endif
    poison<<<1, 32, 0, stream>>>(target(x, how));
    CHECK(cudaStreamSynchronize(stream));
    DRIVER(cuCtxSetCurrent, primary);
    copy_out(x);
}

static void conditional(const char *)
{
    float *x = upload(std::vector<float>(32));
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaGraphNodeParams parameters = {};
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaGraphCreate(&graph, 0));
    parameters.type = cudaGraphNodeTypeConditional;
    parameters.conditional.type = cudaGraphCondTypeIf;
    parameters.conditional.size = 1;
    CHECK(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
#else
    CHECK(cudaGraphAddNode(&node, graph, nullptr, 0, &parameters));
#endif
    CHECK(cudaStreamBeginCaptureToGraph(stream, parameters.conditional.phGraph_out[0], nullptr,
                                        nullptr, 0, cudaStreamCaptureModeGlobal));
    poison<<<1, 32, 0, stream>>>(x);
    CHECK(cudaStreamEndCapture(stream, nullptr));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, stream));
    copy_out(x);
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv, { { "green", green }, { "conditional", conditional } });
}
