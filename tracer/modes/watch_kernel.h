/* The interface between the host and the watch kernel, and the kernel's work on one word, which the
 * tests also run on the CPU. The kernel runs on a launch's own stream, before and after the launch,
 * for --on-nan and --on-inf. */
#ifndef KT_WATCH_KERNEL_H
#define KT_WATCH_KERNEL_H

#include "common/util/values.h"
#include "tracer/core/own_kernels.h"
#include "tracer/modes/device_code.h"

#define KT_WATCH_THREADS 256
#define KT_WATCH_TILE (32 * KT_KIB)
#define KT_WATCH_RANGES 120 /* ranges are kernel arguments, which are limited to 4 KiB */

enum kt_watch_job {
    KT_WATCH_SHADOW, /* copies each range to its shadow */
    KT_WATCH_SEARCH, /* looks for NaNs or infinities that the shadow does not have */
};

struct kt_watch_range {
    uint64_t address, size; /* the address is a multiple of 16 */
    uint64_t other;         /* its shadow's address */
    uint32_t first_tile;
    uint8_t type, guessed;
    uint16_t lead; /* the number of bytes at the start that are not searched */
};

/* A finding is the bitwise complement of an address, so that 0 means none and atomicMax() keeps the
 * lowest address. */
struct kt_watch_result {
    uint64_t found;    /* a value that counts even if the type's width was guessed wrongly */
    uint64_t doubtful; /* a 16-bit float that may be the low half of a wider number */
    uint64_t noise;    /* set if low halves hold NaNs that no arithmetic makes, so are not floats */
    uint64_t blocks;   /* the number of thread blocks that have finished */
};

struct kt_watch_arguments {
    struct kt_watch_result *result;
    struct kt_watch_result *report; /* host memory that gets the result after the last pass */
    uint32_t job, nans, infinities, range_count, tile_count;
    struct kt_watch_range ranges[KT_WATCH_RANGES];
};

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

/* Updates the findings with the elements of a word that the launch changed. Where the type is a
 * guess, only the NaNs that GPUs and libraries make count, which leaves out integers such as -1. */
KT_SHARED_CODE void kt_watch_judge(const struct kt_watch_arguments *a,
                                   const struct kt_watch_range *range, uint64_t address,
                                   uint64_t word, uint64_t old, struct kt_watch_result *findings)
{
    unsigned width = kt_watch_width(range->type);
    uint64_t magnitude = ((uint64_t)1 << (width - 1)) - 1,
             infinity = kt_watch_infinity(range->type);
    for (unsigned shift = 0; shift < 64; shift += width) {
        uint64_t bits = word >> shift & (2 * magnitude + 1), place = ~(address + shift / 8);
        bool nan = (bits & magnitude) > infinity, low_half = width == 16 && shift % 32 == 0;
        bool usual = bits == magnitude || bits == ((infinity | infinity >> 1) & magnitude) ||
                     (width == 64 && bits == (0 - (infinity & (0 - infinity)) / 2));
        if (bits == (old >> shift & (2 * magnitude + 1)) || ~place < range->address + range->lead)
            continue;
        findings->noise |= range->guessed && nan && !usual && low_half;
        if (!(nan ? a->nans && (usual || !range->guessed)
                  : a->infinities && (bits & magnitude) == infinity))
            continue;
        uint64_t *finding = range->guessed && low_half ? &findings->doubtful : &findings->found;
        *finding = place > *finding ? place : *finding;
    }
}

#endif
