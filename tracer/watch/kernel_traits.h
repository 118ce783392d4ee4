/* What a kernel's name tells --on-nan and --on-inf about the values that it writes. All knowledge
 * of libraries' naming is in the tables of kernel_traits.c. The caller has closed the gate. */
#ifndef KT_KERNEL_TRAITS_H
#define KT_KERNEL_TRAITS_H

#include "tracer/registry/kernels.h"

enum kt_trait {
    /* Its library names the float type of any kernel that computes with one, and this names none.
     */
    KT_TRAIT_NO_FLOATS = 1 << 0,
    /* It fills memory, so a special value that is also among its arguments was asked for. */
    KT_TRAIT_FILLS_WITH_ARGUMENT = 1 << 1,
    /* It fills memory, perhaps with a constant of its own code. */
    KT_TRAIT_FILLS = 1 << 2,
    /* It keeps infinities in its scratch memory or its padding, by design. */
    KT_TRAIT_SCRATCH_INFINITIES = 1 << 3,
    /* Each element of its output depends only on the inputs' elements of the same index. */
    KT_TRAIT_POINTWISE = 1 << 4,
    /* These are the kernels of PyTorch's gradient scaler. */
    KT_TRAIT_CHECKS_GRADIENTS = 1 << 5,
    KT_TRAIT_UPDATES_SCALE = 1 << 6,
};

/* Sets the entry's `traits` and `guessed_type`, unless they are set already. The type is KT_U8 if
 * the name gives none. */
void kt_kernel_traits_find(struct kt_kernel_name_entry *entry);

#endif
