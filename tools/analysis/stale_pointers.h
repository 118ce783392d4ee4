/* Finds launches whose arguments point into freed memory: memory that was already free when an
 * unfinished launch was made, and memory that was freed or unmapped while a launch was unfinished.
 */
#ifndef KT_STALE_POINTERS_H
#define KT_STALE_POINTERS_H

#include "tools/analysis/freed.h"
#include "tools/analysis/pending_launches.h"
#include "tools/analysis/traced_argument.h"

#define KT_STALE_LIMIT 16

struct kt_stale_pointer {
    struct kt_launch_row launch;
    struct kt_traced_pointer pointer;
    struct kt_free free;
    bool pending; /* the launch is not known to have finished by the end of the trace */
};

/* All zeros is the empty list; free(items) ends it. */
struct kt_stale_pointers {
    struct kt_stale_pointer *items; /* at most KT_STALE_LIMIT, with the strongest evidence first */
    size_t count, capacity;
    uint64_t total;     /* how many were found in all */
    uint64_t unchecked; /* unfinished launches that are too old for their pointers to be checked */
};

int kt_stale_pointers_find(struct kt_stale_pointers *stale, struct kt_trace *trace,
                           const struct kt_pending_launches *pending, struct kt_error *err);

/* Whether the memory was freed after the launch was made, rather than before. */
static inline bool kt_was_freed_under_launch(const struct kt_stale_pointer *stale)
{
    return stale->free.after_launch >= stale->launch.id;
}

#endif
