// Empties the table of accesses after a launch. A block takes one slot at a time.
#include "replay/access/access_table.h"

/* CUDA 12 also compiles for GPUs before sm_70, which must copy the arguments. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define IN_PLACE
#else
#define IN_PLACE __grid_constant__
#endif

static __device__ void collect(const kt_collect_arguments &a, uint32_t index)
{
    __shared__ uint32_t first, last, marked, mask;
    uint32_t slot = a.table.claimed[index];
    uint64_t *bits = a.table.bits + slot * KT_TILE_WORDS;
    uint32_t own_first = UINT32_MAX, own_last = 0, own_marked = 0;
    if (threadIdx.x == 0)
        first = UINT32_MAX, last = marked = 0;
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < KT_TILE_WORDS; i += KT_COLLECT_THREADS)
        if (uint64_t word = bits[i]) {
            own_first = min(own_first, i * 64 + __ffsll(word) - 1);
            own_last = i * 64 + 63 - __clzll(word);
            own_marked += __popcll(word);
        }
    if (own_marked) {
        atomicMin(&first, own_first);
        atomicMax(&last, own_last);
        atomicAdd(&marked, own_marked);
    }
    __syncthreads();
    uint32_t words = marked ? last / 64 - first / 64 + 1 : 0;
    if (threadIdx.x == 0) {
        mask = KT_DENSE;
        if (marked && marked != last - first + 1) {
            mask = atomicAdd(&a.table.counts->mask_words, words);
            mask = mask + words <= KT_MASK_WORDS ? mask : KT_MASK_LOST;
        }
        a.rows[index] = { a.table.keys[slot], first, last, mask, 0 };
        a.table.keys[slot] = 0;
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < words; i += KT_COLLECT_THREADS) {
        if (mask < KT_MASK_LOST)
            a.masks[mask + i] = bits[first / 64 + i];
        bits[first / 64 + i] = 0;
    }
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(KT_COLLECT_THREADS)
    ktrace_collect(const IN_PLACE kt_collect_arguments a)
{
    const kt_access_counts *counts = a.table.counts;
    for (uint32_t i = blockIdx.x; i < counts->slots; i += gridDim.x)
        collect(a, i);
    if (blockIdx.x)
        return;
    if (threadIdx.x == 0) {
        a.counts->slots = counts->slots;
        a.counts->has_overflowed = counts->has_overflowed;
        a.counts->has_loaded_tensor = counts->has_loaded_tensor;
    }
    for (uint32_t i = threadIdx.x; counts->has_loaded_tensor && i < KT_DESCRIPTOR_LIMIT;
         i += KT_COLLECT_THREADS) {
        uint64_t key = a.counts->descriptor_keys[i] = counts->descriptor_keys[i];
        for (int w = 0; key && w < KT_DESCRIPTOR_WORDS; w++)
            a.counts->descriptors[i][w] = counts->descriptors[i][w];
    }
}
