// The plain CUDA programs of the healthy set, which are always deterministic: plain NAME.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cublas_v2.h>
#include <vector>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (int status = (call)) {                                                                 \
            fprintf(stderr, "%s failed with %d\n", #call, status);                                 \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

constexpr int side = 256, count = side * side;

template <class T> static T *allocate()
{
    T *data;
    CHECK(cudaMalloc(&data, count * sizeof(T)));
    CHECK(cudaMemset(data, 0, count * sizeof(T)));
    return data;
}

template <class T> static void print_sum(const T *data)
{
    std::vector<T> host(count);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    double sum = 0;
    for (T value : host)
        sum += value;
    printf("%.17g\n", sum);
}

template <class T> __global__ void waves(T *out)
{
    out[blockIdx.x * side + threadIdx.x] = sin(T(blockIdx.x) / 7) * cos(T(threadIdx.x) / 5);
}

__global__ void diffuse(const double *in, double *out)
{
    int i = blockIdx.x * side + threadIdx.x;
    out[i] = (in[(i + 1) % count] + in[(i + count - 1) % count] + in[(i + side) % count] +
              in[(i + count - side) % count]) /
             4;
}

// Runs a stencil on two streams, and then from a graph.
static void heat()
{
    double *a = allocate<double>(), *b = allocate<double>();
    cudaStream_t first, second;
    cudaEvent_t done;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&second));
    CHECK(cudaEventCreate(&done));
    waves<<<side, side, 0, first>>>(a);
    CHECK(cudaEventRecord(done, first));
    CHECK(cudaStreamWaitEvent(second, done));
    CHECK(cudaStreamBeginCapture(second, cudaStreamCaptureModeGlobal));
    diffuse<<<side, side, 0, second>>>(a, b);
    diffuse<<<side, side, 0, second>>>(b, a);
    CHECK(cudaStreamEndCapture(second, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 20; i++)
        CHECK(cudaGraphLaunch(executable, second));
    print_sum(a);
}

__global__ void init_paths(float *distances, int *parents, float unreached)
{
    int i = blockIdx.x * side + threadIdx.x;
    distances[i] = i ? unreached : 0;
    parents[i] = -1;
}

__global__ void relax(const float *in, float *out, int *parents)
{
    int i = blockIdx.x * side + threadIdx.x;
    out[i] = fminf(in[i], in[i / 2] + 1);
    if (out[i] < in[i])
        parents[i] = i / 2;
}

// Finds shortest paths, where +inf means unreached and -1, which has the bits of a NaN, no parent.
static void paths()
{
    float *a = allocate<float>(), *b = allocate<float>();
    int *parents = allocate<int>();
    init_paths<<<side, side>>>(a, parents, INFINITY);
    for (int i = 0; i < 10; i++) {
        relax<<<side, side>>>(a, b, parents);
        relax<<<side, side>>>(b, a, parents);
    }
    print_sum(a);
    print_sum(parents);
}

// Multiplies matrices with cuBLAS, whose kernels have no typed pointers.
static void blas()
{
    float *a = allocate<float>(), *b = allocate<float>();
    const float scale = 1.0f / side, zero = 0;
    cublasHandle_t handle;
    CHECK(cublasCreate(&handle));
    waves<<<side, side>>>(a);
    for (int i = 0; i < 3; i++) {
        CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, side, side, side, &scale, a, side, a,
                          side, &zero, b, side));
        CHECK(cublasSaxpy(handle, count, &scale, b, 1, a, 1));
    }
    print_sum(a);
    CHECK(cublasDestroy(handle));
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)();
    } programs[] = { { "heat", heat }, { "paths", paths }, { "blas", blas } };
    for (const auto &program : programs)
        if (argc > 1 && strcmp(argv[1], program.name) == 0) {
            program.run();
            return 0;
        }
    fprintf(stderr, "usage: plain heat|paths|blas\n");
    return 2;
}
