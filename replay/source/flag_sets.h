/* Finds the flags that a file may have been compiled with: in what its build left on the disk, and
 * in the recorded code. */
#ifndef KT_FLAG_SETS_H
#define KT_FLAG_SETS_H

#include "replay/source/origin.h"

struct kt_flag_sets {
    struct kt_flags *items;
    size_t count, capacity;
};

/* Lists one set or more, the likeliest first, each followed by the user's --nvcc-flags. Call
 * kt_flag_sets_free() afterwards, even after a failure. */
int kt_flag_sets_find(struct kt_flag_sets *sets, const struct kt_origin *origin, const char *unit,
                      struct kt_error *err);
void kt_flag_sets_free(struct kt_flag_sets *sets);

#endif
