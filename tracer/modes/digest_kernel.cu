// The digest kernel sums the memory that a launch's arguments point into. digest_jobs.h describes
// its jobs and digest_warp.h does them. This file adds what only a GPU has.
#include "tracer/modes/digest_jobs.h"

#include <cstddef>

#define LANES 32
#define UNROLLED _Pragma("unroll")
// These two keep the kernel small. They mark loops and functions that most tiles do not need.
#define ROLLED _Pragma("unroll 1")
#define RARE_CODE static __device__ __noinline__

namespace
{

using Counter = unsigned long long;

struct alignas(16) vector {
    uint64_t x, y;
};

__device__ vector load_vector(uint64_t address, uint64_t room)
{
    const ulonglong2 v = kt_load_vector(address, room);
    return { v.x, v.y };
}

__device__ unsigned count_bits(uint64_t bits)
{
    return __popcll(bits);
}

__device__ unsigned lowest_bit(uint64_t bits)
{
    return __ffsll(bits) - 1;
}

__device__ unsigned highest_bit(uint64_t bits)
{
    return 63 - __clzll(bits);
}

__device__ uint64_t warp_sum(uint64_t value)
{
    for (int lanes = LANES / 2; lanes; lanes /= 2)
        value += __shfl_xor_sync(~0u, Counter(value), lanes);
    return value;
}

__device__ uint32_t warp_ballot(bool vote)
{
    return __ballot_sync(~0u, vote);
}

__device__ void add_to_result(uint64_t *total, uint64_t value)
{
    value = warp_sum(value);
    if (value && threadIdx.x % LANES == 0)
        atomicAdd(reinterpret_cast<Counter *>(total), value);
}

__device__ void raise_result(uint64_t *bound, uint64_t value)
{
    for (int lanes = LANES / 2; lanes; lanes /= 2)
        value = max(Counter(value), __shfl_xor_sync(~0u, Counter(value), lanes));
    if (value && threadIdx.x % LANES == 0)
        atomicMax(reinterpret_cast<Counter *>(bound), value);
}

} // namespace

#include "tracer/modes/digest_warp.h"

constexpr unsigned result_words = sizeof(kt_digest_result) / sizeof(Counter);

// Atomics on one address in global memory take turns, so each block adds its results only once.
static __device__ void add_block_results(const kt_digest_arguments &a, const Counter *words)
{
    Counter *totals = reinterpret_cast<Counter *>(a.results);
    for (unsigned i = threadIdx.x; i < a.range_count * result_words; i += KT_DIGEST_THREADS) {
        if (!words[i])
            continue;
        if (i % result_words < offsetof(kt_digest_result, first) / sizeof(Counter))
            atomicAdd(&totals[i], words[i]);
        else
            atomicMax(&totals[i], words[i]);
    }
}

// The block that finishes last moves the results to the host, and leaves zeros for the next launch.
static __device__ void report(const kt_digest_arguments &a)
{
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0)
        is_last = atomicInc(a.finished_blocks, gridDim.x - 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last)
        return;
    __threadfence();
    const unsigned count = a.range_count * result_words;
    for (unsigned i = threadIdx.x; i < count; i += KT_DIGEST_THREADS)
        reinterpret_cast<Counter *>(a.reports)[i] =
            atomicExch(reinterpret_cast<Counter *>(a.results) + i, 0);
}

extern "C" __global__ void __launch_bounds__(KT_DIGEST_THREADS, KT_DIGEST_BLOCKS_PER_MULTIPROCESSOR)
    ktrace_digest(const KT_IN_PLACE kt_digest_arguments a)
{
    __shared__ kt_digest_result results[KT_DIGEST_RANGES];
    Counter *words = reinterpret_cast<Counter *>(results);
    for (unsigned i = threadIdx.x; i < a.range_count * result_words; i += KT_DIGEST_THREADS)
        words[i] = 0;
    __syncthreads();
    // Neighbouring warps are in different blocks, which spreads a changed tensor over the GPU.
    run_warp(&a, threadIdx.x / LANES * gridDim.x + blockIdx.x, gridDim.x * KT_DIGEST_WARPS,
             threadIdx.x % LANES, results);
    __syncthreads();
    add_block_results(a, words);
    if (a.job == KT_DIGEST_SPAN)
        report(a);
}
