// With an argument, it only compiles: the cubin goes to that file.
#include <host.h>
#include <nvrtc.h>

#include <thread>

static const char source[] = R"(#include "parts/twice.h"
extern "C" __global__ void unneeded_kernel() {}

template <class Value> __global__ void jitted(Value *values, int count)
{
    if (threadIdx.x < count)
        values[threadIdx.x] = twice(values[threadIdx.x]) + STEP;
}
)";

static std::vector<char> compile(const char *step)
{
    const char *header =
        "template <class Value> __device__ Value twice(Value x) { return 2 * x; }\n";
    const char *header_name = "parts/twice.h", *options[] = { "-arch=sm_90", step };
    nvrtcProgram program;
    size_t size = 0;
    nvrtcCreateProgram(&program, source, "generated", 1, &header, &header_name);
    nvrtcAddNameExpression(program, "jitted<int>");
    nvrtcCompileProgram(program, 2, options);
    nvrtcGetCUBINSize(program, &size);
    std::vector<char> cubin(size);
    nvrtcGetCUBIN(program, cubin.data());
    nvrtcDestroyProgram(&program);
    return cubin;
}

int main(int argc, char **argv)
{
    std::vector<char> cubin = compile("-DSTEP=max(7,3)");
    std::thread(compile, "-DSTEP=1").join();
    if (argc > 1)
        return !fwrite(cubin.data(), cubin.size(), 1, fopen(argv[1], "w"));
    cudaLibrary_t library;
    cudaKernel_t kernel;
    int count = 10, *values = upload<int>(count, 1, 1);
    void *arguments[] = { &values, &count };
    cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    cudaLibraryGetKernel(&kernel, library, "_Z6jittedIiEvPT_i");
    cudaLaunchKernel(kernel, 1, 32, arguments, 0, 0);
    return finish();
}
