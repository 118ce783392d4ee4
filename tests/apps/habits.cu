// Loops with a habit that holds up the GPU: `habits NAME bad`, and `habits NAME good` without it.
// A comment "site: NAME" marks the line that advice must name.
#include <chrono>
#include <cstdint>
#include <ktrace/frame_pool.h>
#include <nvtx3/nvToolsExt.h>

#include "tests/apps/program.cuh"

__global__ void work(unsigned long long nanoseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}

const int frames = 100;
const size_t bytes = 4 << 20;

bool is_bad(const char *argument)
{
    return std::strcmp(argument, "bad") == 0;
}

// The host's work in a frame is shorter than the GPU's, so only the habit makes the GPU wait.
template <typename Habit> void loop(Habit habit)
{
    for (int frame = 0; frame < frames; frame++) {
        nvtxRangePushA("frame");
        work<<<1, 1>>>(400'000);
        habit();
        auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
        while (std::chrono::steady_clock::now() < end)
            continue;
        nvtxRangePop();
    }
    CHECK(cudaDeviceSynchronize());
}

void alloc_churn(const char *how)
{
    loop([&] {
        void *scratch;
        if (is_bad(how)) {
            CHECK(cudaMalloc(&scratch, bytes)); // site: alloc-churn
            CHECK(cudaFree(scratch));
        } else {
            CHECK(cudaMallocAsync(&scratch, bytes, nullptr));
            CHECK(cudaFreeAsync(scratch, nullptr));
        }
    });
}

void pinned_churn(const char *how)
{
    ktrace::pinned_frame_pool pool;
    loop([&] {
        char *staging;
        if (is_bad(how)) {
            CHECK(cudaMallocHost(&staging, bytes)); // site: pinned-churn
            CHECK(cudaFreeHost(staging));
        } else {
            pool.rewind();
            *pool.allocate(bytes) = 1;
        }
    });
}

template <bool Async> void copies(const char *how)
{
    int *device, *pinned, pageable;
    CHECK(cudaMalloc(&device, 4));
    CHECK(cudaMallocHost(&pinned, 4));
    loop([&] {
        if (!is_bad(how))
            CHECK(cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDeviceToHost));
        else if (Async)
            CHECK(cudaMemcpyAsync(&pageable, device, 4, cudaMemcpyDeviceToHost)); // site: pageable
        else
            CHECK(cudaMemcpy(pinned, device, 4, cudaMemcpyDeviceToHost)); // site: blocking-copy
    });
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaFree(device));
}

void config_sync(const char *how)
{
    for (int i = 0; i < 30 * frames; i++) {
        auto wanted = is_bad(how) && i % 2 ? cudaFuncCachePreferL1 : cudaFuncCachePreferShared;
        CHECK(cudaFuncSetCacheConfig(work, wanted)); // site: config-sync
        work<<<1, 1>>>(30'000);
    }
    CHECK(cudaDeviceSynchronize());
}

void device_sync(const char *how)
{
    loop([&] {
        if (is_bad(how))
            CHECK(cudaDeviceSynchronize()); // site: device-sync
    });
}

// Allocates many buffers that live at once, and never frees three of them.
void leak(const char *)
{
    void *kept[frames];
    for (void *&buffer : kept)
        CHECK(cudaMalloc(&buffer, bytes)); // site: leak
    work<<<1, 1>>>(1000);
    for (int i = 3; i < frames; i++)
        CHECK(cudaFree(kept[i]));
}

void *allocate(size_t size)
{
    void *memory;
    CHECK(cudaMalloc(&memory, size)); // site: wrapper
    return memory;
}

void wrapped(const char *)
{
    void *weights = allocate(16 * bytes);
    loop([] { CHECK(cudaFree(allocate(1000))); }); // caller: scratch
    CHECK(cudaFree(weights));
}

#define EXPECT(truth) check((truth) ? cudaSuccess : cudaErrorAssert, #truth)

void pool(const char *)
{
    ktrace::frame_pool pool(1000);
    char *first = pool.allocate(1), *second = pool.allocate(257), *third = pool.allocate(0);
    EXPECT(pool.capacity() == 1024 && reinterpret_cast<uintptr_t>(first) % 256 == 0);
    EXPECT(second == first + 256 && third == second + 512);
    pool.deallocate(third, 0);
    pool.rewind();
    EXPECT(pool.allocate(1024) == first && pool.capacity() == 1024);

    char *beyond = pool.allocate(3072);
    CHECK(cudaMemsetAsync(beyond, 1, 3072));
    EXPECT((beyond < first || beyond >= first + 1024) && pool.used() == 4096);
    for (size_t absurd : { size_t(1) << 50, SIZE_MAX })
        try {
            pool.allocate(absurd);
            EXPECT(!"an absurd size is refused");
        } catch (const std::bad_alloc &) {
            CHECK(cudaGetLastError());
        }
    pool.rewind();
    EXPECT(pool.capacity() == 5120 && pool.used() == 0);
    first = pool.allocate(1024);
    EXPECT(pool.allocate(3072) == first + 1024);
}

int main(int argc, char **argv)
{
    nvtxRangePushA("before CUDA");
    int status = run_scenario(argc, argv,
                              { { "alloc-churn", alloc_churn },
                                { "pinned-churn", pinned_churn },
                                { "blocking-copy", copies<false> },
                                { "pageable", copies<true> },
                                { "config-sync", config_sync },
                                { "device-sync", device_sync },
                                { "leak", leak },
                                { "wrapped", wrapped },
                                { "pool", pool } });
    nvtxRangePop();
    return status;
}
