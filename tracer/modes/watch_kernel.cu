// The watch kernel makes one pass over the allocations that a launch's arguments point into.
// watch_kernel.h describes its jobs. Its name, ktrace_probe, is visible to profilers and stays.
#include "tracer/modes/watch_kernel.h"

namespace
{

using Counter = unsigned long long;
constexpr unsigned vectors_a_thread = KT_WATCH_TILE / 16 / KT_WATCH_THREADS;

__device__ const kt_watch_range &range_of(const kt_watch_arguments &a, unsigned tile)
{
    unsigned low = 0, high = a.range_count;
    while (high - low > 1)
        (a.ranges[(low + high) / 2].first_tile <= tile ? low : high) = (low + high) / 2;
    return a.ranges[low];
}

__device__ __noinline__ void judge(const kt_watch_arguments &a, const kt_watch_range &range,
                                   uint64_t offset, ulonglong2 now)
{
    const ulonglong2 old = *reinterpret_cast<const ulonglong2 *>(range.other + offset);
    kt_watch_result findings = {};
    kt_watch_judge(&a, &range, range.address + offset, now.x, old.x, &findings);
    kt_watch_judge(&a, &range, range.address + offset + 8, now.y, old.y, &findings);
    if (findings.found > a.result->found)
        atomicMax(reinterpret_cast<Counter *>(&a.result->found), findings.found);
    if (findings.doubtful > a.result->doubtful)
        atomicMax(reinterpret_cast<Counter *>(&a.result->doubtful), findings.doubtful);
    if (findings.noise && !a.result->noise)
        a.result->noise = 1;
}

} // namespace

extern "C" __global__ void __launch_bounds__(KT_WATCH_THREADS)
    ktrace_probe(const KT_IN_PLACE kt_watch_arguments a)
{
    for (unsigned tile = blockIdx.x; tile < a.tile_count; tile += gridDim.x) {
        const kt_watch_range &range = range_of(a, tile);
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
            if (a.job == KT_WATCH_SHADOW)
                *reinterpret_cast<ulonglong2 *>(range.other + offset) = v;
            else if (kt_watch_has_special(v.x, range.type) || kt_watch_has_special(v.y, range.type))
                judge(a, range, offset, v);
        }
    }
    __threadfence();
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    if (!a.report || atomicAdd(reinterpret_cast<Counter *>(&a.result->blocks), 1) != gridDim.x - 1)
        return;
    Counter *words = reinterpret_cast<Counter *>(a.result);
    for (unsigned i = 0; i < sizeof(kt_watch_result) / sizeof(Counter); i++)
        reinterpret_cast<Counter *>(a.report)[i] = atomicExch(&words[i], 0);
}
