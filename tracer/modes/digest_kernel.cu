// The digest kernel sums a hash of each word of the allocations that a launch points into.
#include "tracer/modes/digest_kernel.h"

namespace
{

using Counter = unsigned long long;
constexpr unsigned vectors_a_thread = KT_DIGEST_TILE / 16 / KT_DIGEST_THREADS;

__device__ const kt_digest_range &range_of(const kt_digest_arguments &a, unsigned tile)
{
    unsigned low = 0, high = a.range_count;
    while (high - low > 1)
        (a.ranges[(low + high) / 2].first_tile <= tile ? low : high) = (low + high) / 2;
    return a.ranges[low];
}

} // namespace

extern "C" __global__ void __launch_bounds__(KT_DIGEST_THREADS)
    ktrace_digest(const KT_IN_PLACE kt_digest_arguments a)
{
    __shared__ Counter block_sum;
    Counter sum = 0;
    if (threadIdx.x == 0)
        block_sum = 0;
    __syncthreads();
    for (unsigned tile = blockIdx.x; tile < a.tile_count; tile += gridDim.x) {
        const kt_digest_range &range = range_of(a, tile);
        const uint64_t start =
            uint64_t(tile - range.first_tile) * KT_DIGEST_TILE + threadIdx.x * 16;
        ulonglong2 vectors[vectors_a_thread];
#pragma unroll
        for (unsigned i = 0; i < vectors_a_thread; i++)
            if (uint64_t offset = start + i * KT_DIGEST_THREADS * 16; offset < range.size)
                vectors[i] = kt_load_vector(range.address + offset, range.size - offset);
#pragma unroll
        for (unsigned i = 0; i < vectors_a_thread; i++) {
            const uint64_t offset = start + i * KT_DIGEST_THREADS * 16;
            if (offset >= range.size)
                break;
            const ulonglong2 v = vectors[i];
            sum += kt_digest_term(v.x, range.position + offset) +
                   kt_digest_term(v.y, range.position + offset + 8);
        }
    }
    for (int lanes = 16; lanes; lanes /= 2)
        sum += __shfl_xor_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&block_sum, sum);
    __threadfence();
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    if (block_sum)
        atomicAdd(reinterpret_cast<Counter *>(&a.result->sums[a.slot]), block_sum);
    __threadfence();
    if (!a.report || atomicAdd(reinterpret_cast<Counter *>(&a.result->blocks), 1) != gridDim.x - 1)
        return;
    Counter *words = reinterpret_cast<Counter *>(a.result);
    for (unsigned i = 0; i < sizeof(kt_digest_result) / sizeof(Counter); i++)
        reinterpret_cast<Counter *>(a.report)[i] = atomicExch(&words[i], 0);
}
