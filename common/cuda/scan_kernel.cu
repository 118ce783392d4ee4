// One pass over memory: digests each chunk, finds the words that point into live allocations, and
// can copy the chunk out. A copy's digest is thus that of the very bytes copied.
//
// The digest is XXH3-128. XXH3 sums a function of each 64-byte stripe into eight accumulators, and
// scrambles them after every 1 KiB block. The sums of different blocks are independent, so warps
// compute them in parallel, and eight threads then run the short serial chain of scrambles.
#include "common/cuda/scan_kernel.h"

#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__ // otherwise each thread copies the arguments to index them
#else
#define IN_PLACE
#endif

namespace
{

constexpr unsigned block_bytes = 1024, chunk_blocks = 256, warps = KT_SCAN_THREADS / 32;
constexpr unsigned at_once = 4; // blocks that a warp loads together, to keep the memory busy
static_assert(chunk_blocks % (at_once * warps) == 0, "or a warp would read past the chunk");
static_assert(block_bytes == KT_DIGEST_BLOCK && chunk_blocks * block_bytes == KT_CHUNK_SIZE, "");

constexpr uint64_t prime32_1 = 0x9e3779b1, prime64_1 = 0x9e3779b185ebca87,
                   prime64_2 = 0xc2b2ae3d27d4eb4f;

// Loads a word that is unaligned or crosses the chunk's end. It reads nothing beyond the chunk,
// because the next byte may not be mapped.
__device__ __noinline__ uint64_t load_ragged(uint64_t address, uint64_t size, uint64_t offset)
{
    if (address % 8 == 0 && offset + 8 <= size)
        return *reinterpret_cast<const uint64_t *>(address + offset);
    uint64_t word = 0;
    for (unsigned i = 0; i < 8 && offset + i < size; i++)
        word |= uint64_t(*reinterpret_cast<const unsigned char *>(address + offset + i)) << 8 * i;
    return word;
}

__device__ ulonglong2 load(const kt_scan_job &job, unsigned offset)
{
    if (job.address % 16 == 0 && offset + 16 <= job.size)
        return __ldcs(reinterpret_cast<const ulonglong2 *>(job.address + offset));
    return { load_ragged(job.address, job.size, offset),
             load_ragged(job.address, job.size, offset + 8) };
}

// Looks the word up in the ranges, and records the first pointer into each. Returns whether it
// points into a module variable.
__device__ __noinline__ bool search(const kt_scan_arguments &a, uint64_t word, uint64_t holder)
{
    uint64_t low = 0, high = a.range_count;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        if (a.ranges[middle].start <= word)
            low = middle;
        else
            high = middle;
    }
    uint64_t end = a.ranges[low].end;
    if (word > (end & ~KT_SCAN_VARIABLE))
        return false;
    if (!a.seen[low] && !atomicExch(&a.seen[low], 1))
        a.hits[atomicAdd(&a.seen[a.range_count], 1)] = { low + 1, holder };
    return end & KT_SCAN_VARIABLE;
}

__device__ uint64_t mix(uint64_t word, uint64_t key)
{
    word ^= key;
    return uint64_t(uint32_t(word)) * uint32_t(word >> 32);
}

__device__ uint64_t merge(const uint64_t *accumulators, const uint64_t *key, uint64_t hash)
{
    for (unsigned i = 0; i < 8; i += 2) {
        uint64_t a = accumulators[i] ^ key[i], b = accumulators[i + 1] ^ key[i + 1];
        hash += a * b ^ __umul64hi(a, b);
    }
    hash = (hash ^ hash >> 37) * 0x165667919e3779f9;
    return hash ^ hash >> 32;
}

// A thread's share of a chunk. Of each block that its warp takes, it has two words of one stripe,
// and the same two of the stripe eight further on.
struct lane {
    const kt_scan_arguments &a;
    const kt_scan_job job;
    uint64_t (*const sums)[8];
    const unsigned number = threadIdx.x % 32, stripe = number / 4, word = number % 4 * 2;
    uint64_t keys[4] = { a.secret[stripe + word], a.secret[stripe + word + 1],
                         a.secret[stripe + word + 8], a.secret[stripe + word + 9] };
    uint32_t any_bits = 0;
    bool points_to_variable = false;

    __device__ lane(const kt_scan_arguments &a, kt_scan_job job, uint64_t (*sums)[8])
        : a(a), job(job), sums(sums)
    {
    }

    __device__ unsigned offset_in(unsigned block) const
    {
        return block * block_bytes + number * 16;
    }

    __device__ __forceinline__ void take(unsigned block, ulonglong2 near, ulonglong2 far)
    {
        const unsigned offset = offset_in(block);
        if (job.destination) {
            *reinterpret_cast<ulonglong2 *>(job.destination + offset) = near;
            *reinterpret_cast<ulonglong2 *>(job.destination + offset + 512) = far;
        }
        // The upper halves rule out nearly every word, in half the instructions.
        const uint64_t words[4] = { near.x, near.y, far.x, far.y };
        uint32_t nearest = ~0u;
#pragma unroll
        for (uint64_t w : words) {
            any_bits |= uint32_t(w) | uint32_t(w >> 32);
            nearest = min(nearest, uint32_t(w >> 32) - uint32_t(a.lowest >> 32));
        }
        if (nearest <= uint32_t(a.span >> 32) + 1) {
#pragma unroll
            for (unsigned i = 0; i < 4; i++)
                if (words[i] - a.lowest < a.span)
                    points_to_variable |=
                        search(a, words[i], job.address + offset + i % 2 * 8 + i / 2 * 512);
        }
        uint64_t even = near.y + far.y + mix(near.x, keys[0]) + mix(far.x, keys[2]);
        uint64_t odd = near.x + far.x + mix(near.y, keys[1]) + mix(far.y, keys[3]);
        // Sum over the stripes: the upper half of the warp takes the odd words, the lower the even.
        const bool upper = number >= 16;
        uint64_t sum = (upper ? odd : even) + __shfl_xor_sync(~0u, upper ? even : odd, 16);
        sum += __shfl_xor_sync(~0u, sum, 8);
        sum += __shfl_xor_sync(~0u, sum, 4);
        if (stripe % 4 == 0)
            sums[block][word + upper] = sum;
    }

    // XXH3 uses another key for the last stripe of its input.
    __device__ void note_last(bool is_last_block)
    {
        if (is_last_block && stripe == 7) {
            keys[2] = a.last_stripe_key[word];
            keys[3] = a.last_stripe_key[word + 1];
        }
    }

    __device__ __forceinline__ void take_whole_chunk()
    {
        for (unsigned first = threadIdx.x / 32; first < chunk_blocks; first += at_once * warps) {
            const auto *at = reinterpret_cast<const ulonglong2 *>(job.address + offset_in(first));
            ulonglong2 near[at_once], far[at_once];
#pragma unroll
            for (unsigned i = 0; i < at_once; i++, at += warps * block_bytes / 16) {
                near[i] = __ldcs(at);
                far[i] = __ldcs(at + 32);
            }
#pragma unroll
            for (unsigned i = 0; i < at_once; i++) {
                note_last(i == at_once - 1 && first + i * warps == chunk_blocks - 1);
                take(first + i * warps, near[i], far[i]);
            }
        }
    }

    __device__ __forceinline__ void take_any_chunk(unsigned blocks)
    {
        for (unsigned block = threadIdx.x / 32; block < blocks; block += warps) {
            note_last(block == blocks - 1);
            take(block, load(job, offset_in(block)), load(job, offset_in(block) + 512));
        }
    }
};

} // namespace

extern "C" __global__ void __launch_bounds__(KT_SCAN_THREADS, 3)
    ktrace_sift(const IN_PLACE kt_scan_arguments a)
{
    __shared__ kt_scan_job shared_job; // it comes over PCIe, so only one thread reads it
    __shared__ uint64_t sums[chunk_blocks][8];
    if (threadIdx.x == 0)
        shared_job = a.jobs[blockIdx.x];
    __syncthreads();
    const kt_scan_job job = shared_job;
    if (job.size == 0)
        return;

    const unsigned blocks = (job.size + block_bytes - 1) / block_bytes;
    lane mine(a, job, sums);
    if (job.size == KT_CHUNK_SIZE && job.address % 16 == 0)
        mine.take_whole_chunk();
    else
        mine.take_any_chunk(blocks);
    const bool nonzero = __syncthreads_or(mine.any_bits != 0);
    const bool points_to_variable = __syncthreads_or(mine.points_to_variable);
    if (threadIdx.x >= 8)
        return;

    uint64_t accumulator = a.initial_accumulators[threadIdx.x];
    const uint64_t key = a.secret[16 + threadIdx.x];
    for (unsigned block = 0; nonzero && block + 1 < blocks; block++) {
        accumulator += sums[block][threadIdx.x];
        accumulator = (accumulator ^ accumulator >> 47 ^ key) * prime32_1;
    }
    sums[blocks - 1][threadIdx.x] += accumulator;
    __syncwarp(0xff);
    if (threadIdx.x == 0) {
        const uint64_t length = uint64_t(blocks) * block_bytes;
        kt_scan_result result = { { 0, 0 }, points_to_variable };
        if (nonzero)
            result.digest = { merge(sums[blocks - 1], a.low_key, length * prime64_1),
                              merge(sums[blocks - 1], a.high_key, ~(length * prime64_2)) };
        a.results[blockIdx.x] = result;
    }
}
