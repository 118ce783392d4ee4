/* The interface between the host and the digest kernel, and the kernel's work on one word, which
 * the tests also run on the CPU. The kernel runs on a launch's own stream, before and after it. */
#ifndef KT_DIGEST_KERNEL_H
#define KT_DIGEST_KERNEL_H

#include "common/util/base.h"
#include "tracer/core/own_kernels.h"
#include "tracer/modes/device_code.h"

#define KT_DIGEST_THREADS 256
#define KT_DIGEST_TILE (32 * KT_KIB)
#define KT_DIGEST_RANGES 120 /* ranges are kernel arguments, which are limited to 4 KiB */

struct kt_digest_range {
    uint64_t address, size; /* the address is a multiple of 16 */
    uint64_t position;      /* what its first byte's position is taken to be */
    uint32_t first_tile;
};

struct kt_digest_result {
    uint64_t sums[2];
    uint64_t blocks; /* the number of thread blocks that have finished */
};

struct kt_digest_arguments {
    struct kt_digest_result *result;
    struct kt_digest_result *report; /* host memory that gets the result after the last pass */
    uint32_t slot, range_count, tile_count;
    struct kt_digest_range ranges[KT_DIGEST_RANGES];
};

/* Treats values of the form 0x7xxx_xxxx_xxxx as pointers, and keeps only their low byte, because
 * the other bits differ between runs. */
KT_SHARED_CODE uint64_t kt_digest_steady(uint64_t word)
{
    return word >> 44 == 7 ? word % 256 | (uint64_t)7 << 44 : word;
}

/* Hashes a word with its position. A fingerprint is the sum of these terms, so words that a launch
 * did not change cancel out between before and after, however much of an arena they fill. */
KT_SHARED_CODE uint64_t kt_digest_term(uint64_t word, uint64_t place)
{
    uint64_t x = kt_digest_steady(word) + place * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    return (x ^ x >> 32) * 0xd6e8feb86659fd93;
}

#endif
