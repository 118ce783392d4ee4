/* What --digest keeps of the memory that a launch's arguments point into. The pointers cut each
 * allocation into regions. A region runs from one pointer to the next, or to the allocation's end.
 *
 * ktrace sees memory before and after a launch, and not the writes themselves. A byte that is
 * overwritten with the value that it had is no change, so two launches that write the same values
 * may change different bytes. A region therefore has sums over several sets of bytes, each of which
 * contains all the changed ones. tools/analysis/diff_writes.h says what they prove.
 *
 * A sum adds up a hash of each 4-byte word times kt_sum_weight() of the word's index in the region.
 * The hash is linear, so a zero byte adds nothing and the sums of disjoint sets of bytes add up.
 * The weights are powers of one number, so the sums of neighbouring regions can be joined. That
 * undoes a cut by an unused word of a struct, which may point anywhere.
 *
 * nvcc compiles this header too. */
#ifndef KT_REGION_H
#define KT_REGION_H

#include <stdint.h>

#define KT_REGION_LIMIT 4096 /* in one launch */
#define KT_NO_ARGUMENT UINT32_MAX
#define KT_SUM_BASE ((uint64_t)0x9e3779b97f4a7c1b)

/* Addresses differ between runs, so a masked sum keeps only the low byte of each word that looks
 * like one. A number may look like an address in one run only, so the exact sum is kept too. */
enum kt_sum_form { KT_SUM_EXACT, KT_SUM_MASKED, KT_SUM_FORMS };

enum kt_coverage {
    KT_COVERAGE_SPARSE, /* the launch may have skipped bytes between its first and last change */
    KT_COVERAGE_DENSE,  /* so few of those bytes kept their value that all count as written */
    KT_COVERAGE_COARSE, /* some old bytes were not kept, so whole tiles count as changed */
};

struct kt_region_row {
    uint64_t launch;
    uint64_t offset, size; /* in its allocation; the size is 0 if the next pointer is the same */
    /* These four are offsets in the region. The changes lie from `first` up to `end`, which are
     * both 0 if nothing changed. Zeros surround them from `zeros_first` up to `zeros_end`. */
    uint64_t zeros_first, first, end, zeros_end;
    uint64_t before[KT_SUM_FORMS], after[KT_SUM_FORMS]; /* of the whole region */
    /* These sum what memory holds after the launch. */
    uint64_t span[KT_SUM_FORMS];   /* all bytes from `first` up to `end` */
    uint64_t prefix[KT_SUM_FORMS]; /* all bytes up to the end of the last changed word */
    uint64_t words[KT_SUM_FORMS];  /* the 4-byte words that changed */
    uint64_t bytes[KT_SUM_FORMS];  /* the bytes that changed */
    uint64_t numbers;              /* the changed words that could be no address in any process */
    uint64_t word_mask,
        byte_mask; /* `words` and `bytes` with all bits set, which tell the places */
    /* The word of the arguments that points to the region. Memory ahead of an allocation's first
     * pointer has KT_NO_ARGUMENT. */
    uint32_t argument, argument_offset;
    uint32_t allocation;  /* its number within the launch */
    uint32_t skew;        /* how far the pointer lies beyond the start, which is a multiple of 4 */
    uint32_t coverage;    /* an enum kt_coverage */
    uint32_t whole_words; /* 1 if the pointer's type shows that no write is narrower than a word */
};

/* Returns KT_SUM_BASE to the power of `index`. Arithmetic wraps, so an index may be negative. */
#ifdef __CUDACC__
__device__
#endif
    static inline uint64_t
    kt_sum_weight(uint64_t index)
{
    uint64_t weight = 1;
    for (uint64_t factor = KT_SUM_BASE; index; index /= 2, factor *= factor)
        if (index % 2)
            weight *= factor;
    return weight;
}

#endif
