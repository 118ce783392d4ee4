// The functions that the Compute Sanitizer API calls before each access to global memory. They have
// the signatures of sanitizer_patching.h, which is not included because few toolkits have it.
#include <cstdint>

#define KT_DEVICE static __device__ __forceinline__
using Word = unsigned long long;

KT_DEVICE uint32_t running_block()
{
    return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

KT_DEVICE uint32_t running_thread()
{
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

// The compiler would keep even a volatile local in registers.
KT_DEVICE volatile void *keep_in_memory(volatile void *local)
{
    asm volatile("" : "+l"(local)::"memory");
    return local;
}

KT_DEVICE uint64_t load_cached(const uint64_t *word)
{
    return __ldca(reinterpret_cast<const Word *>(word));
}

KT_DEVICE uint64_t load_fresh(const uint64_t *word)
{
    return __ldcg(reinterpret_cast<const Word *>(word));
}

KT_DEVICE uint64_t claim(uint64_t *word, uint64_t value)
{
    __builtin_assume(__isGlobal(word));
    return atomicCAS(reinterpret_cast<Word *>(word), 0, value);
}

KT_DEVICE uint32_t add_one(uint32_t *count)
{
    __builtin_assume(__isGlobal(count));
    return atomicInc(count, UINT32_MAX);
}

KT_DEVICE void set_bits(uint64_t *word, uint64_t bits)
{
    asm volatile("red.global.or.b64 [%0], %1;" ::"l"(word), "l"(bits));
}

KT_DEVICE void keep_lowest(uint64_t *word, uint64_t value)
{
    if (value < load_fresh(word))
        asm volatile("red.global.min.u64 [%0], %1;" ::"l"(word), "l"(value));
}

KT_DEVICE void flush_to_host()
{
    __threadfence_system();
}

#include "replay/access/marking.h"

#define PATCH extern "C" __device__ __noinline__ int
using Table = const kt_access_table *;
constexpr uint32_t PREFETCH = 8, BULK_UNIT = 16;

// The sanitizer's flags for a read and a write have the values of ours.
PATCH ktrace_access(Table t, uint64_t pc, uint64_t address, uint32_t size, uint32_t flags,
                    const void *)
{
    __builtin_assume(__isGlobal(t));
    if (t && !(flags & PREFETCH) && flags & KT_ACCESS_ATOMIC)
        mark_aligned(t, pc, address, size, flags & KT_ACCESS_ATOMIC);
    return 0;
}

PATCH ktrace_async_copy(Table t, uint64_t pc, uint64_t source, uint32_t, uint32_t size)
{
    if (t && source && size)
        mark_aligned(t, pc, source, size, KT_ACCESS_READ | KT_ACCESS_ROUNDED);
    return 0;
}

PATCH ktrace_bulk_load(Table t, uint64_t pc, uint64_t source, uint32_t, uint32_t, uint32_t units)
{
    if (t)
        mark(t, pc, source, (units & 0xffff) * BULK_UNIT, KT_ACCESS_READ);
    return 0;
}

PATCH ktrace_bulk_store(Table t, uint64_t pc, uint64_t destination, uint32_t, uint32_t units)
{
    if (t)
        mark(t, pc, destination, (units & 0xffff) * BULK_UNIT, KT_ACCESS_WRITE);
    return 0;
}

PATCH ktrace_bulk_reduce(Table t, uint64_t pc, uint64_t destination, uint32_t, uint32_t units)
{
    if (t)
        mark(t, pc, destination, (units & 0xffff) * BULK_UNIT, KT_ACCESS_ATOMIC);
    return 0;
}

// Keeps one copy of each descriptor. A kernel can change those in global memory, so they are told
// apart by their base and their first dimensions.
PATCH ktrace_tensor_load(Table t, uint64_t, const uint64_t *descriptor)
{
    if (!t || t->target_count)
        return 0;
    kt_access_counts *counts = t->counts;
    const volatile uint64_t *words = descriptor;
    uint64_t key = (words[0] + words[4] * 0xff51afd7ed558ccdu) * 0x9e3779b97f4a7c15u | 1;
    for (uint32_t i = 0; i < KT_DESCRIPTOR_LIMIT; i++) {
        uint32_t slot = ((key >> 56) + i) % KT_DESCRIPTOR_LIMIT;
        uint64_t found = load_fresh(&counts->descriptor_keys[slot]);
        if (!found && !(found = claim(&counts->descriptor_keys[slot], key))) {
            for (int w = 0; w < KT_DESCRIPTOR_WORDS; w++)
                counts->descriptors[slot][w] = words[w];
            counts->has_loaded_tensor = 1;
            return 0;
        }
        if (found == key)
            return 0;
    }
    counts->has_overflowed = 1;
    return 0;
}
