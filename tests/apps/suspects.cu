// Programs that go wrong, for `ktrace why` to explain from an ordinary trace.
#include <chrono>
#include <thread>
#include <unistd.h>

#include "program.cuh"

__global__ void step(int *values, int number)
{
    values[threadIdx.x] += number;
}

__global__ void await_flag(volatile int *flag)
{
    spin_on(flag);
}

__global__ void store(int *values, long long index)
{
    values[index] = 1;
}

__global__ void dawdle()
{
    for (int i = 0; i < 10; i++)
        __nanosleep(500'000);
}

// Spins behind five finished launches and ahead of three more, until it is given a line.
static void spin(const char *)
{
    int *flag, *values = upload(counting(32));
    cudaStream_t stream = new_stream(), other = new_stream();
    CHECK(cudaHostAlloc(&flag, sizeof(*flag), cudaHostAllocMapped));
    *flag = 0;
    cudaFuncAttributes unused; // loading a kernel may wait for the GPU
    CHECK(cudaFuncGetAttributes(&unused, await_flag));
    for (int i = 1; i <= 5; i++)
        step<<<1, 16, 0, stream>>>(values, i);
    await_flag<<<1, 1, 0, stream>>>(flag);
    for (int i = 7; i <= 9; i++)
        step<<<1, 16, 0, stream>>>(values, i);
    step<<<1, 16, 0, other>>>(values + 16, 10);
    std::printf("ready %d\n", getpid());
    std::fflush(stdout);
    std::thread releaser([flag] {
        std::getchar();
        *static_cast<volatile int *>(flag) = 1;
    });
    report(values, 32);
    releaser.join();
}

// For five seconds some work is always unfinished, so CUPTI delivers no buffer.
static void busy(const char *)
{
    int *values = upload(counting(32));
    cudaStream_t stream = new_stream(), other = new_stream();
    cudaEvent_t done[2];
    for (cudaEvent_t &event : done)
        CHECK(cudaEventCreate(&event));
    std::puts("ready");
    std::fflush(stdout);
    auto end = std::chrono::steady_clock::now() + std::chrono::seconds(5);
    for (int i = 0; std::chrono::steady_clock::now() < end; i++) {
        dawdle<<<1, 1, 0, stream>>>();
        CHECK(cudaEventRecord(done[i % 2], stream));
        CHECK(cudaMemsetAsync(values, 0, 128, other));
        step<<<1, 32, 0, other>>>(values, i);
        while (cudaEventQuery(done[1 - i % 2]) == cudaErrorNotReady)
            continue;
    }
    CHECK(cudaDeviceSynchronize());
}

// Ten launches finish. Of the 1,000 that follow, the 517th writes far out of range.
static void queued(const char *)
{
    int *values = upload(counting(32));
    for (int i = 1; i <= 10; i++)
        step<<<1, 32>>>(values, i);
    CHECK(cudaDeviceSynchronize());
    for (int i = 1; i <= 1000; i++)
        store<<<1, 1>>>(values, i == 517 ? 1LL << 40 : i % 32);
    CHECK(cudaDeviceSynchronize());
}

static void use_after_free(const char *)
{
    int *values = upload(counting(32)), *gone = upload(counting(16 << 20));
    step<<<1, 32>>>(gone, 1);
    CHECK(cudaFree(gone));
    step<<<1, 32>>>(values, 2);
    store<<<1, 1>>>(gone + 100, 0);
    step<<<1, 32>>>(values, 4);
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    return run_scenario(
        argc, argv,
        { { "spin", spin }, { "busy", busy }, { "queued", queued }, { "freed", use_after_free } });
}
