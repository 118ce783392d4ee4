/* Sets of bytes as plain arrays, in a small window of addresses that has a tile's edge in it. */
#ifndef MADE_UP_BYTES_H
#define MADE_UP_BYTES_H

#include "replay/access/footprint.h"
#include "tests/unit/unit.h"

#define WINDOW 512
#define EDGE ((uint64_t)0x7f3800040000)
#define BASE (EDGE - WINDOW / 2)
_Static_assert(EDGE % KT_TILE_SIZE == 0, "the window's middle is between two tiles");

struct bytes {
    bool has[WINDOW];
};

/* Favours the edges of words and tiles, and so also makes ranges that meet or are equal. */
static inline size_t any_offset(void)
{
    size_t edge = 64 * unit_below(WINDOW / 64 + 1);
    if (unit_below(2))
        return edge;
    return unit_below(2) ? kt_min(edge - 1 + unit_below(3), WINDOW) : unit_below(WINDOW + 1);
}

/* A range, stripes or noise. It may be empty. */
static inline struct bytes any_bytes(void)
{
    struct bytes bytes = { 0 };
    size_t a = any_offset(), b = any_offset(), shape = unit_below(4);
    size_t period = (size_t)2 << unit_below(3), phase = unit_below(2);
    for (size_t i = kt_min(a, b); i < kt_max(a, b); i++)
        bytes.has[i] = shape < 2 || (shape == 2 ? i % period == phase : !unit_below(period));
    return bytes;
}

static inline void add_bytes(struct kt_footprint *footprint, const struct bytes *bytes,
                             unsigned kind)
{
    uint64_t words[WINDOW / 64] = { 0 };
    size_t half = KT_COUNT(words) / 2;
    for (size_t i = 0; i < WINDOW; i++)
        words[i / 64] |= (uint64_t)bytes->has[i] << i % 64;
    kt_footprint_add_bits(footprint, BASE, words, half, kind);
    kt_footprint_add_bits(footprint, EDGE, words + half, half, kind);
    REQUIRE(!footprint->out_of_memory);
}

/* Reads an access as its struct is documented, with none of the functions under test. */
static inline bool access_has(const struct kt_access *access, uint64_t address)
{
    uint64_t bit = address - access->start / 64 * 64;
    return address >= access->start && address < access->end &&
           (!access->mask || access->mask[bit / 64] >> bit % 64 & 1);
}

static inline struct bytes bytes_of(const struct kt_access *access)
{
    struct bytes bytes;
    for (size_t i = 0; i < WINDOW; i++)
        bytes.has[i] = access_has(access, BASE + i);
    return bytes;
}

/* Requires that the accesses of a footprint are well formed, and have each byte of `expected` once
 * and no other. That array stands for the addresses from `base` on. */
static inline void require_footprint(const struct kt_footprint *footprint, unsigned kind,
                                     uint64_t base, const bool *expected, size_t size)
{
    static bool found[3 * KT_TILE_SIZE];
    REQUIRE(size <= sizeof(found) && !footprint->out_of_memory);
    memset(found, 0, size);
    KT_EACH (access, *footprint) {
        REQUIRE(access->kind == kind && access->start >= base && access->end <= base + size);
        REQUIRE(access_has(access, access->start) && access_has(access, access->end - 1));
        REQUIRE(access->start / KT_TILE_SIZE == (access->end - 1) / KT_TILE_SIZE);
        bool *first = &found[access->start - base];
        if (!access->mask) {
            REQUIRE(!memchr(first, true, access->end - access->start));
            memset(first, true, access->end - access->start);
        }
        for (uint64_t at = access->start; access->mask && at < access->end; at++)
            if (access_has(access, at)) {
                REQUIRE(!found[at - base]);
                found[at - base] = true;
            }
    }
    REQUIRE(memcmp(found, expected, size) == 0);
}

#endif
