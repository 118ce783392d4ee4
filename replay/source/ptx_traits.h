/* Counts the kinds of instruction in a cubin's embedded PTX that nvcc's flags add or remove. A
 * cubin records the options of ptxas at most, so these are the only evidence of the others. */
#ifndef KT_PTX_TRAITS_H
#define KT_PTX_TRAITS_H

#include "replay/source/cubin_elf.h"

enum kt_ptx_trait {
    KT_PTX_INSTRUCTION,
    KT_PTX_FLUSHING,       /* single-precision arithmetic that flushes denormals to zero */
    KT_PTX_KEEPING,        /* and that which does not */
    KT_PTX_EXACT_DIVISION, /* in single precision, like the next two */
    KT_PTX_FAST_DIVISION,
    KT_PTX_EXACT_ROOT,
    KT_PTX_UNFUSED, /* a product or sum that may not become part of a fused multiply-add */
    KT_PTX_READ_ONLY_LOAD,
    KT_PTX_VECTOR_ACCESS,
    KT_PTX_ASSERTION,
    KT_PTX_TRAIT_COUNT
};

/* All zeros if there is no such PTX, as without -lineinfo or -G. */
struct kt_ptx_traits {
    uint64_t counts[KT_PTX_TRAIT_COUNT];
    uint64_t constants; /* a hash of the literal operands, in their order */
};

/* Describes one kernel, or with NULL all the functions. */
struct kt_ptx_traits kt_ptx_traits_read(Elf *elf, const char *kernel);
/* Returns the sum of the differences between the counts. */
uint64_t kt_ptx_distance(const struct kt_ptx_traits *a, const struct kt_ptx_traits *b);

#endif
