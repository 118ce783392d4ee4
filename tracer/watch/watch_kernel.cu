// The watch kernel makes one pass over ranges of the memory that a launch's arguments point into.
// watch_kernel.h describes its jobs. Its name, ktrace_probe, is visible to profilers and stays.
#include "tracer/watch/watch_kernel.h"

namespace
{

using Counter = unsigned long long;
constexpr unsigned vectors_a_thread = KT_WATCH_TILE / 16 / KT_WATCH_THREADS;

__device__ Counter *counter(uint64_t &word)
{
    return reinterpret_cast<Counter *>(&word);
}

// Reads past the multiprocessor's cache, which may hold a value from before other blocks' atomics.
__device__ uint64_t current(uint64_t &word)
{
    return *reinterpret_cast<volatile uint64_t *>(&word);
}

__device__ unsigned range_of(const kt_watch_arguments &a, unsigned tile)
{
    unsigned low = 0, high = a.range_count;
    while (high - low > 1)
        (a.ranges[(low + high) / 2].first_tile <= tile ? low : high) = (low + high) / 2;
    return low;
}

__device__ __noinline__ void judge(const kt_watch_arguments &a, unsigned index, uint64_t offset,
                                   ulonglong2 vector)
{
    const kt_watch_range &range = a.ranges[index];
    const ulonglong2 other = kt_load_vector(range.other + offset, range.size - offset);
    if (a.job == KT_WATCH_OUTPUTS && vector.x == other.x && vector.y == other.y)
        return;
    kt_watch_tally found = {}, &tally = a.result->tallies[a.first_tally + index];
    kt_watch_judge(a.job, &range, offset, vector.x, other.x, &found);
    kt_watch_judge(a.job, &range, offset + 8, vector.y, other.y, &found);
    for (unsigned i = 0; i < KT_SPECIAL_COUNT; i++) {
        if (!found.count[i])
            continue;
        if (found.first[i] > current(tally.first[i]))
            atomicMax(counter(tally.first[i]), found.first[i]);
        if (current(tally.count[i]) < KT_WATCH_COUNT_LIMIT &&
            atomicAdd(counter(tally.count[i]), found.count[i]) == 0)
            a.result->summary.tallied = 1;
    }
}

// Moves the result to the host, and so clears it for the next pass. A whole block calls this.
__device__ void report(const kt_watch_arguments &a)
{
    size_t size = offsetof(kt_watch_result, tallies);
    if (current(a.result->summary.tallied))
        size += (a.first_tally + a.range_count) * sizeof(kt_watch_tally);
    __syncthreads();
    for (size_t i = threadIdx.x; i < size / sizeof(Counter); i += KT_WATCH_THREADS)
        reinterpret_cast<Counter *>(a.report)[i] =
            atomicExch(reinterpret_cast<Counter *>(a.result) + i, 0);
}

} // namespace

extern "C" __global__ void __launch_bounds__(KT_WATCH_THREADS, 4)
    ktrace_probe(const KT_IN_PLACE kt_watch_arguments a)
{
    const bool sums = a.job == KT_WATCH_SUM_BEFORE || a.job == KT_WATCH_SUM_AFTER;
    Counter sum = 0;
    for (unsigned tile = blockIdx.x; tile < a.tile_count; tile += gridDim.x) {
        const unsigned index = range_of(a, tile);
        const kt_watch_range &range = a.ranges[index];
        const uint64_t start = uint64_t(tile - range.first_tile) * KT_WATCH_TILE + threadIdx.x * 16;
        ulonglong2 vectors[vectors_a_thread];
#pragma unroll
        for (unsigned i = 0; i < vectors_a_thread; i++)
            if (uint64_t offset = start + i * KT_WATCH_THREADS * 16; offset < range.size)
                vectors[i] = kt_load_vector(range.address + offset, range.size - offset);
#pragma unroll
        for (unsigned i = 0; i < vectors_a_thread; i++) {
            const uint64_t offset = start + i * KT_WATCH_THREADS * 16;
            if (offset >= range.size)
                break;
            const ulonglong2 v = vectors[i];
            if (sums)
                sum += kt_watch_term(v.x, range.address + offset) +
                       kt_watch_term(v.y, range.address + offset + 8);
            else if (a.job == KT_WATCH_SHADOW)
                *reinterpret_cast<ulonglong2 *>(range.other + offset) = v;
            else if (kt_watch_is_of_interest(a.job, &range, v.x) ||
                     kt_watch_is_of_interest(a.job, &range, v.y))
                judge(a, index, offset, v);
        }
    }
    if (sums) {
        for (int lanes = 16; lanes; lanes /= 2)
            sum += __shfl_xor_sync(~0u, sum, lanes);
        if (threadIdx.x % 32 == 0)
            atomicAdd(counter(a.result->summary.change),
                      a.job == KT_WATCH_SUM_BEFORE ? sum : 0 - sum);
    }
    if (!a.report)
        return;
    __threadfence();
    __syncthreads();
    const bool is_last =
        threadIdx.x == 0 && atomicAdd(counter(a.result->summary.blocks), 1) == gridDim.x - 1;
    if (__syncthreads_or(is_last))
        report(a);
}
