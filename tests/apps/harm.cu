// Situations in which a capture could deadlock or break its application.
#include <atomic>
#include <cupti.h>
#include <dlfcn.h>
#include <functional>
#include <thread>

#include "tests/apps/program.cuh"

__global__ void await_flag(int *flag, int *out)
{
    *out = spin_on(flag);
}

__global__ void set_flag(int *flag)
{
    *flag = 1;
}

__global__ void bump(int *x)
{
    x[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

__global__ void copy_all(const int *from, int *to)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i] + 1;
}

// The flag is set by this thread or, for "thread", by another.
static void spin(const char *how)
{
    int *flag = upload(std::vector<int>(1)), *out = upload(std::vector<int>(1));
    cudaStream_t first = new_stream(), second = new_stream();
    cudaFuncAttributes attributes; // loading a kernel would wait for the spinning one
    CHECK(cudaFuncGetAttributes(&attributes, set_flag));
    CHECK(cudaFuncGetAttributes(&attributes, await_flag));
    auto release = [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        set_flag<<<1, 1, 0, second>>>(flag);
    };
    std::thread other(std::strcmp(how, "thread") ? std::function<void()>([] {}) : release);
    await_flag<<<1, 1, 0, first>>>(flag, out);
    if (std::strcmp(how, "thread"))
        release();
    other.join();
    report(out, 1);
}

// Makes a launch that waits in its stream behind the spinning kernel.
static void queue_behind(const char *)
{
    int *flag = upload(std::vector<int>(1)), *out = upload(std::vector<int>(1));
    cudaStream_t first = new_stream(), second = new_stream();
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, set_flag));
    CHECK(cudaFuncGetAttributes(&attributes, bump));
    await_flag<<<1, 1, 0, first>>>(flag, out);
    bump<<<1, 1, 0, first>>>(out);
    set_flag<<<1, 1, 0, second>>>(flag);
    report(out, 1);
}

static void launch_while_recording(const char *mode)
{
    int *x = upload(counting(32)), *y = upload(counting(32));
    cudaStream_t recording = new_stream(cudaStreamDefault), other = new_stream();
    std::atomic<int> stage = 0;
    std::thread recorder([&] {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        CHECK(
            cudaStreamBeginCapture(recording, static_cast<cudaStreamCaptureMode>(std::atoi(mode))));
        bump<<<1, 32, 0, recording>>>(x);
        for (stage = 1; stage != 2;)
            std::this_thread::yield();
        bump<<<1, 32, 0, recording>>>(x);
        CHECK(cudaStreamEndCapture(recording, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
        CHECK(cudaGraphLaunch(executable, recording));
    });
    while (stage != 1)
        std::this_thread::yield();
    copy_all<<<1, 32, 0, other>>>(y, y);
    stage = 2;
    recorder.join();
    report(x, 32);
    report(y, 32);
}

// Three threads keep adding to the first half of an allocation that is copied to its second half.
static void write_concurrently(const char *)
{
    const int half = 1 << 20;
    int *x = upload(std::vector<int>(2 * half));
    std::atomic<bool> stop = false;
    std::vector<std::thread> writers;
    for (int t = 0; t < 3; t++)
        writers.emplace_back([&, t] {
            cudaStream_t stream = t ? new_stream() : cudaStreamPerThread;
            for (int i = 0; !stop; i++) {
                bump<<<1024, 256, 0, stream>>>(x + t * half / 4);
                if (i % 50 == 0)
                    CHECK(cudaStreamSynchronize(stream));
            }
        });
    cudaStream_t stream = new_stream();
    for (int i = 0; i < 4; i++) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        copy_all<<<half / 256, 256, 0, stream>>>(x, x + half);
    }
    stop = true;
    for (std::thread &writer : writers)
        writer.join();
    CHECK(cudaDeviceSynchronize());
}

static void fill_memory(const char *)
{
    int *x = upload(counting(32));
    void *block;
    bump<<<1, 32>>>(x);
    for (size_t size = size_t(1) << 40; size >= 256;)
        if (cudaMalloc(&block, size) != cudaSuccess)
            size /= 2;
    cudaGetLastError();
    bump<<<1, 32>>>(x);
    report(x, 32);
}

// Subscribes to the CUPTI at a path, before it first uses CUDA or after.
static void subscribe(const char *path)
{
    CUpti_SubscriberHandle subscriber;
    auto function = reinterpret_cast<decltype(&cuptiSubscribe)>(
        dlsym(dlopen(path, RTLD_NOW), "cuptiSubscribe"));
    std::printf("subscribed: %d\n",
                function(
                    &subscriber,
                    [](void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {},
                    nullptr) == CUPTI_SUCCESS);
}

static void bump_once()
{
    int *x = upload(counting(32));
    bump<<<1, 32>>>(x);
    report(x, 32);
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        { { "spin", spin },
                          { "behind", queue_behind },
                          { "recording", launch_while_recording },
                          { "writers", write_concurrently },
                          { "full", fill_memory },
                          { "cupti-first", [](const char *path) { subscribe(path), bump_once(); } },
                          { "cupti-second", [](const char *path) {
                               bump_once(), subscribe(path), bump_once();
                           } } });
}
