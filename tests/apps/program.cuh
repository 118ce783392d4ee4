// What the runtime-API test programs share. Each runs one named scenario and prints its results.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <vector>

#define CHECK(call) check((call), #call)

inline void check(cudaError_t error, const char *call)
{
    if (error == cudaSuccess)
        return;
    std::printf("%s in %.40s\n", cudaGetErrorName(error), call);
    std::exit(1);
}

template <typename T> T *upload(const std::vector<T> &values)
{
    T *device;
    CHECK(cudaMalloc(&device, values.size() * sizeof(T)));
    CHECK(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    return device;
}

template <typename T = int> std::vector<T> counting(size_t count)
{
    std::vector<T> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = static_cast<T>(i + 1);
    return values;
}

// Prints a checksum and the first word.
inline void report(const void *device, size_t words)
{
    std::vector<unsigned> values(words);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(values.data(), device, words * sizeof(unsigned), cudaMemcpyDefault));
    unsigned long long checksum = 0;
    for (unsigned value : values)
        checksum = checksum * 1099511628211 + value;
    std::printf("%u %016llx\n", values[0], checksum);
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

// Gives up by itself after 30 seconds, and returns whether the flag was set.
__device__ inline bool spin_on(volatile int *flag)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (!*flag && now - start < 30'000'000'000);
    return *flag;
}

struct Scenario {
    const char *name;
    void (*run)(const char *argument);
};

inline int run_scenario(int argc, char **argv, std::initializer_list<Scenario> scenarios)
{
    for (const Scenario &scenario : scenarios)
        if (argc > 1 && std::strcmp(scenario.name, argv[1]) == 0) {
            scenario.run(argc > 2 ? argv[2] : "0");
            return 0;
        }
    return 2;
}
