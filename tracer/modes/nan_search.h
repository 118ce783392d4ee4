/* Decides which memory --on-nan and --on-inf search after a launch, and as which type of float. An
 * element has the type of the nearest pointer argument at or before it. That type comes from --as,
 * from the kernel's mangled signature, or from a guess, in that order. */
#ifndef KT_NAN_SEARCH_H
#define KT_NAN_SEARCH_H

#include "tracer/modes/watch_pass.h"

struct kt_typed_pointer {
    struct kt_watch_pointer pointer;
    enum kt_type type;
    uint64_t bytes; /* how far the type holds; 0 means as far as the next pointer */
    bool guessed;
    bool checked; /* it leads to floats that the launch may write */
};

/* The search for one launch. Its arrays are reused for the next. */
struct kt_nan_search {
    KT_ARRAY(struct kt_typed_pointer) pointers; /* in order of address */
    struct kt_watch_ranges ranges;
};

/* Plans the search for the pointers that `pass` has listed. Each of its allocations must have the
 * address of its shadow in `other`. */
int kt_nan_search_plan(struct kt_nan_search *search, const struct kt_watch_pass *pass,
                       const struct kt_kernel *kernel, struct kt_error *err);
/* Returns the pointer by whose type the element at `address` was searched, or NULL. */
const struct kt_typed_pointer *kt_nan_search_pointer_of(const struct kt_nan_search *search,
                                                        uint64_t address);

#endif
