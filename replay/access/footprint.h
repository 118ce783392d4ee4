/* The bytes that an operation accessed, by their addresses in the replay. */
#ifndef KT_FOOTPRINT_H
#define KT_FOOTPRINT_H

#include "common/util/base.h"
#include "replay/access/access_table.h"

#define KT_NOWHERE UINT64_MAX

/* Bytes of one tile with one kind of access. The first and the last of the range are among them. */
struct kt_access {
    uint64_t start, end;
    uint64_t *mask; /* owned; a bit for each byte from start / 64 * 64 on, or NULL for all */
    unsigned kind;  /* a set of enum kt_access_flag */
};

/* All zeros is empty. */
struct kt_footprint {
    struct kt_access *items;
    size_t count, capacity;
    bool out_of_memory; /* some accesses are missing */
};

static inline bool kt_access_is_atomic(unsigned kind)
{
    return (kind & (KT_ACCESS_ATOMIC | KT_ACCESS_BOUNDED)) == KT_ACCESS_ATOMIC;
}

/* These return the first of its addresses from `from` on, and the first that both have; or
 * KT_NOWHERE. */
uint64_t kt_access_next(const struct kt_access *access, uint64_t from);
uint64_t kt_access_common(const struct kt_access *a, const struct kt_access *b);
/* Returns whether `a` has every byte of `b`. */
bool kt_access_covers(const struct kt_access *a, const struct kt_access *b);
/* Returns the bits of the 64 bytes from an address that is a multiple of 64. */
static inline uint64_t kt_access_word(const struct kt_access *a, uint64_t address)
{
    if (address >= a->end || address + 64 <= a->start)
        return 0;
    if (a->mask)
        return a->mask[address / 64 - a->start / 64];
    return UINT64_MAX << (kt_max(a->start, address) - address) &
           UINT64_MAX >> (address + 64 - kt_min(a->end, address + 64));
}

/* A quicker way through many words. Without a mask, the first and the last have too many bits. */
struct kt_access_words {
    const uint64_t *word;
    size_t step; /* to the next */
};
static inline struct kt_access_words kt_access_words(const struct kt_access *a, uint64_t address)
{
    static const uint64_t all = UINT64_MAX;
    return a->mask ? (struct kt_access_words){ &a->mask[address / 64 - a->start / 64], 1 }
                   : (struct kt_access_words){ &all, 0 };
}

/* Gives the copy a mask of its own. Returns false when memory runs out. */
bool kt_access_copy(struct kt_access *copy, const struct kt_access *access);

void kt_footprint_add_range(struct kt_footprint *footprint, uint64_t start, uint64_t end,
                            unsigned kind);
/* Adds the set bits of some words of one tile, the first of which stands for `address`. */
void kt_footprint_add_bits(struct kt_footprint *footprint, uint64_t address, const uint64_t *words,
                           size_t count, unsigned kind);
/* Returns the kinds of all its accesses to a range, joined. */
unsigned kt_footprint_kinds_in(const struct kt_footprint *footprint, uint64_t start, uint64_t end);
void kt_footprint_sort(struct kt_footprint *footprint);
void kt_footprint_empty(struct kt_footprint *footprint);
void kt_footprint_free(struct kt_footprint *footprint);

#endif
