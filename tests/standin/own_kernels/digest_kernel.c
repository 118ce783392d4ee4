/* The digest kernel of tracer/modes/digest_kernel.cu, with warps of one lane that take turns. */
#include "tracer/modes/digest_jobs.h"

#include "tests/standin/standin.h"

#define LANES 1
#define UNROLLED
#define ROLLED
#define RARE_CODE static
#define WARPS 3 /* so that warps share ranges, as they do on a GPU */

struct vector {
    uint64_t x, y;
};

static struct vector load_vector(uint64_t address, uint64_t room)
{
    struct vector v = { 0 };
    memcpy(&v, (const void *)address, kt_min(room, sizeof(v)));
    return v;
}

static unsigned count_bits(uint64_t bits)
{
    return (unsigned)__builtin_popcountll(bits);
}

static unsigned lowest_bit(uint64_t bits)
{
    return (unsigned)__builtin_ctzll(bits);
}

static unsigned highest_bit(uint64_t bits)
{
    return 63 - (unsigned)__builtin_clzll(bits);
}

static uint64_t warp_sum(uint64_t value)
{
    return value;
}

static uint32_t warp_ballot(bool vote)
{
    return vote;
}

static void add_to_result(uint64_t *total, uint64_t value)
{
    *total += value;
}

static void raise_result(uint64_t *bound, uint64_t value)
{
    *bound = kt_max(*bound, value);
}

#include "tracer/modes/digest_warp.h"

static bool run(const CUlaunchConfig *config, void **arguments)
{
    const struct kt_digest_arguments *a = arguments[0];
    for (uint32_t warp = 0; warp < WARPS; warp++)
        run_warp(a, warp, WARPS, 0, a->results);
    if (a->job == KT_DIGEST_SPAN) {
        memcpy(a->reports, a->results, a->range_count * sizeof(*a->results));
        memset(a->results, 0, a->range_count * sizeof(*a->results));
    }
    return true;
}

const struct standin_kernel standin_digest = { .name = KT_DIGEST_KERNEL,
                                               .parameter_count = 1,
                                               .sizes = { sizeof(struct kt_digest_arguments) },
                                               .run = run };
