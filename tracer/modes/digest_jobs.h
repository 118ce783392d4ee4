/* The interface between the host and the digest kernel. The kernel runs on a launch's own stream,
 * once before the launch and twice after it, and takes the sums of common/format/region.h. */
#ifndef KT_DIGEST_JOBS_H
#define KT_DIGEST_JOBS_H

#include "common/format/region.h"
#include "common/util/base.h"
#include "tracer/core/own_kernels.h"
#include "tracer/watch/device_code.h"

#define KT_DIGEST_THREADS 256
#define KT_DIGEST_WARPS (KT_DIGEST_THREADS / 32)
#define KT_DIGEST_BLOCKS_PER_MULTIPROCESSOR 2
#define KT_DIGEST_TILE                                                                             \
    (4 * KT_KIB)             /* what a warp reads at once; tiles are aligned to their size         \
                              */
#define KT_DIGEST_RANGES 120 /* ranges are kernel arguments, which are limited to 4 KiB */
#define KT_ADDRESS_WINDOWS 8

enum kt_digest_job {
    KT_DIGEST_BEFORE, /* sums each range and each tile, and copies tiles to the shadow */
    KT_DIGEST_AFTER,  /* sums each range again, and compares changed tiles with the shadow */
    KT_DIGEST_SPAN,   /* sums the span and the prefix, and measures the zeros around the span */
};

/* A region's memory. Its tiles are numbered through the whole launch.
 *
 * The shadow is an array of slots that hold one tile each. Two ranges may share a tile, so a
 * range's first tile has a slot of its own, whose index is the range's. Its tile N has the slot
 * KT_REGION_LIMIT + first_slot + N, if N is less than `slot_count`. */
struct kt_digest_range {
    uint64_t start, end; /* the start is a multiple of 4 */
    uint32_t first_tile, tile_count;
    uint32_t first_slot, slot_count;
};

/* What the jobs find in one range. struct kt_region_row describes the sums. A lower bound is the
 * bitwise complement of an address, so that 0 means none and atomicMax() keeps the lowest. */
struct kt_digest_result {
    uint64_t before[KT_SUM_FORMS], after[KT_SUM_FORMS];
    uint64_t span[KT_SUM_FORMS], prefix[KT_SUM_FORMS], words[KT_SUM_FORMS], bytes[KT_SUM_FORMS];
    uint64_t numbers, word_mask, byte_mask;
    uint64_t changed_bytes, changed_halves, changed_words; /* units of 1, 2 and 4 bytes */
    uint64_t coarse_tiles;                                 /* they changed, and had no shadow */
    /* The members above are sums over warps, and those below are maxima. */
    uint64_t first, end;             /* the changes: a lower bound, and an address */
    uint64_t zeros_first, zeros_end; /* the zeros around them: an address, and a lower bound */
};

/* The values that are taken for addresses in this process. */
struct kt_address_windows {
    struct {
        uint64_t start, size;
    } items[KT_ADDRESS_WINDOWS];
};

struct kt_digest_arguments {
    struct kt_digest_result *results; /* one for each of `ranges`; all zeros between launches */
    struct kt_digest_result *reports; /* host memory, to which the last job moves the results */
    uint32_t *finished_blocks;        /* counts the last job's blocks; 0 between launches */
    uint64_t *tile_sums;              /* each tile's exact sum before the launch */
    uint64_t *slot_sums;              /* the sum of the tile that each slot holds, or 0 */
    uint64_t shadow;
    uint32_t job, range_count;
    uint32_t first_range; /* the index of ranges[0] within the launch */
    struct kt_address_windows windows;
    struct kt_digest_range ranges[KT_DIGEST_RANGES];
};

/* Returns whether any process could have the address. Values that fit in 32 bits count as numbers.
 */
KT_SHARED_CODE bool kt_could_be_address(uint64_t value)
{
    return (uint32_t)(value >> 32) - 1 < 0x7fff;
}

KT_SHARED_CODE bool kt_looks_like_address(const struct kt_address_windows *windows, uint64_t value)
{
    if (!kt_could_be_address(value))
        return false;
    for (unsigned i = 0; i < KT_ADDRESS_WINDOWS && windows->items[i].size; i++)
        if (value - windows->items[i].start < windows->items[i].size)
            return true;
    return false;
}

#endif
