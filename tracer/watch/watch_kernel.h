/* The interface between the host and the watch kernel, and the kernel's work on one word, which the
 * tests also run on the CPU. The kernel runs on a launch's own stream, before and after the launch,
 * for --on-nan and --on-inf. */
#ifndef KT_WATCH_KERNEL_H
#define KT_WATCH_KERNEL_H

#include "common/util/values.h"
#include "tracer/core/own_kernels.h"
#include "tracer/watch/device_code.h"

#define KT_WATCH_THREADS 256
#define KT_WATCH_TILE (32 * KT_KIB)
#define KT_WATCH_RANGES 120 /* ranges are kernel arguments, which are limited to 4 KiB */
/* A tally stops counting about here, since each count is an atomic operation on one address. */
#define KT_WATCH_COUNT_LIMIT 65536

enum kt_watch_job {
    KT_WATCH_SHADOW,     /* copies each range to `other` */
    KT_WATCH_OUTPUTS,    /* tallies the special values that `other`, the shadow, does not have */
    KT_WATCH_INPUTS,     /* tallies those of a shadow that are still special in `other` */
    KT_WATCH_SUM_BEFORE, /* adds a hash of the ranges to `change` */
    KT_WATCH_SUM_AFTER,  /* subtracts the same hash */
};

/* The values that are not finite. The bits of a NaN tell something of its origin. */
enum kt_special {
    KT_COMPUTED_NAN, /* what a GPU's arithmetic gives */
    KT_CONSTANT_NAN, /* what C and Python call NAN */
    KT_PLUS_INFINITY,
    KT_MINUS_INFINITY,
    KT_OTHER_NAN, /* usually no float at all, but a small negative integer or random bits */
    KT_SPECIAL_COUNT,
    KT_FINITE = KT_SPECIAL_COUNT,
};

struct kt_watch_range {
    uint64_t address, size; /* the address is a multiple of 16 */
    uint64_t other;
    uint32_t first_tile;
    uint8_t type, guessed;
    uint16_t lead; /* the number of bytes at the start that are not searched */
};

/* What a search found in one range. `first` is the bitwise complement of a byte offset, so that 0
 * means none and atomicMax() keeps the lowest. */
struct kt_watch_tally {
    uint64_t first[KT_SPECIAL_COUNT], count[KT_SPECIAL_COUNT];
};

struct kt_watch_summary {
    uint64_t change;  /* not 0 if the summed ranges changed */
    uint64_t tallied; /* not 0 if any tally counts something; otherwise they are not reported */
    uint64_t blocks;  /* the number of thread blocks that have finished */
};

/* A tally for each range of a search follows the summary. There is room for one for each pointer
 * that a launch's arguments can hold. */
#define KT_WATCH_TALLIES 16384
struct kt_watch_result {
    struct kt_watch_summary summary;
    struct kt_watch_tally tallies[KT_WATCH_TALLIES];
};

struct kt_watch_arguments {
    struct kt_watch_result *result;
    struct kt_watch_result *report; /* host memory that gets the result, which is then cleared */
    uint32_t job, range_count, tile_count;
    uint32_t first_tally; /* that of ranges[0]; earlier ones belong to earlier launches */
    struct kt_watch_range ranges[KT_WATCH_RANGES];
};

/* Hashes a word with its address. */
KT_SHARED_CODE uint64_t kt_watch_term(uint64_t word, uint64_t address)
{
    uint64_t x = word + address * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    return x ^ x >> 32;
}

KT_SHARED_CODE unsigned kt_watch_width(unsigned type)
{
    return type == KT_F64 ? 64 : type == KT_F32 ? 32 : 16;
}

KT_SHARED_CODE uint64_t kt_watch_infinity(unsigned type)
{
    return type == KT_F64    ? 0x7ff0000000000000
           : type == KT_F32  ? 0x7f800000
           : type == KT_BF16 ? 0x7f80
                             : 0x7c00;
}

/* Returns whether any element of the word is a NaN or an infinity. Those have every exponent bit
 * set, so adding 1 to the exponent carries into the sign bit. */
KT_SHARED_CODE bool kt_watch_has_special(uint64_t word, unsigned type)
{
    unsigned width = kt_watch_width(type);
    uint64_t each = width == 64   ? 1
                    : width == 32 ? 0x100000001
                                  : 0x1000100010001,
             infinity = kt_watch_infinity(type);
    return ((word & infinity * each) + (infinity & (0 - infinity)) * each) & each << (width - 1);
}

/* Classifies the element in the low bits of `bits`. */
KT_SHARED_CODE enum kt_special kt_watch_classify(uint64_t bits, unsigned type)
{
    unsigned width = kt_watch_width(type);
    uint64_t sign = (uint64_t)1 << (width - 1), magnitude = bits & (sign - 1);
    uint64_t infinity = kt_watch_infinity(type), quiet = infinity | infinity >> 1;
    bool negative = bits & sign;
    if (magnitude < infinity)
        return KT_FINITE;
    if (magnitude == infinity)
        return negative ? KT_MINUS_INFINITY : KT_PLUS_INFINITY;
    if (!negative && magnitude == sign - 1)
        return KT_COMPUTED_NAN;
    if (magnitude != quiet || (negative && width == 16))
        return KT_OTHER_NAN;
    return negative && width == 64 ? KT_COMPUTED_NAN : KT_CONSTANT_NAN;
}

/* Returns whether the 256 bytes around an offset hold 32-bit numbers and not 16-bit floats. Their
 * low halves are then close to random, so many read as huge floats, while no high half does.
 * Allocators align tensors to at least that size. */
KT_SHARED_CODE bool kt_watch_looks_wide(const struct kt_watch_range *range, uint64_t offset)
{
    const unsigned huge = 0x6000;
    uint64_t start = (range->address + offset) / 256 * 256, end = range->address + range->size;
    unsigned huge_low_halves = 0;
    for (uint64_t at = start; at < start + 256 && at + 4 <= end; at += 4) {
        uint32_t word = at < range->address + range->lead ? 0 : *(const uint32_t *)at;
        enum kt_special as_wide = kt_watch_classify(word, KT_F32);
        if (as_wide != KT_FINITE && as_wide != KT_OTHER_NAN)
            continue;
        if ((word >> 16 & 0x7fff) >= huge)
            return false;
        if ((word & 0x7fff) >= huge)
            huge_low_halves++;
    }
    return huge_low_halves >= 4;
}

KT_SHARED_CODE void kt_watch_count(struct kt_watch_tally *tally, enum kt_special special,
                                   uint64_t offset)
{
    if (~offset > tally->first[special])
        tally->first[special] = ~offset;
    tally->count[special]++;
}

/* Tallies the special elements of one type in the word at an offset. `other` is the word at the
 * same offset of the range's counterpart. */
KT_SHARED_CODE void kt_watch_judge_as(unsigned job, unsigned type,
                                      const struct kt_watch_range *range, uint64_t offset,
                                      uint64_t word, uint64_t other, struct kt_watch_tally *tally)
{
    unsigned width = kt_watch_width(type);
    /* An input has no known end, so even one of a declared type runs on into other data. */
    bool may_be_wide = width == 16 && (range->guessed || job == KT_WATCH_INPUTS);
    for (unsigned shift = 0; shift < 64; shift += width) {
        uint64_t at = offset + shift / 8;
        enum kt_special special = kt_watch_classify(word >> shift, type);
        if (special == KT_FINITE || at < range->lead)
            continue;
        if (job == KT_WATCH_OUTPUTS && ((word ^ other) >> shift << (64 - width)) == 0)
            continue;
        /* A bool that is stored in the low byte of a stale NaN or infinity may restore its bits. */
        if (job == KT_WATCH_OUTPUTS && range->guessed && special != KT_OTHER_NAN &&
            ((word ^ other) >> (shift + width - 8) & 0xff) == 0 &&
            kt_watch_classify(other >> shift, type) == KT_OTHER_NAN)
            continue;
        /* A value that the launch replaced with a finite one was stale, and no input. */
        if (job == KT_WATCH_INPUTS && kt_watch_classify(other >> shift, type) == KT_FINITE)
            continue;
        if (job == KT_WATCH_INPUTS && range->guessed && special == KT_OTHER_NAN)
            continue;
        if (may_be_wide && shift % 32 == 0 &&
            ((range->guessed && special == KT_OTHER_NAN &&
              kt_watch_classify(word >> shift, KT_F32) == KT_COMPUTED_NAN) ||
             kt_watch_looks_wide(range, at)))
            continue;
        kt_watch_count(tally, special, at);
    }
}

/* An input whose type is a guess is searched as several types, because kernels convert. */
KT_SHARED_CODE bool kt_watch_tries_all_types(unsigned job, const struct kt_watch_range *range)
{
    return job == KT_WATCH_INPUTS && range->guessed;
}

/* A word that has no special f16 has none of any other type either. */
KT_SHARED_CODE bool kt_watch_is_of_interest(unsigned job, const struct kt_watch_range *range,
                                            uint64_t word)
{
    return kt_watch_has_special(word, kt_watch_tries_all_types(job, range) ? (unsigned)KT_F16
                                                                           : range->type);
}

KT_SHARED_CODE void kt_watch_judge(unsigned job, const struct kt_watch_range *range,
                                   uint64_t offset, uint64_t word, uint64_t other,
                                   struct kt_watch_tally *tally)
{
    unsigned first = range->type, last = range->type;
    if (kt_watch_tries_all_types(job, range)) {
        /* The low words of doubles are random, and would often read as 16-bit NaNs. */
        first = range->type == KT_F64 ? KT_F32 : KT_F16;
        last = KT_F64;
    }
    for (unsigned type = first; type <= last; type++)
        kt_watch_judge_as(job, type, range, offset, word, other, tally);
}

#endif
