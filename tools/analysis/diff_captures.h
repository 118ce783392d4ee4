/* Lists the differences between two captures. Two pointers agree when they point to the same offset
 * in the same buffer, whatever their addresses. It prints nothing. */
#ifndef KT_DIFF_CAPTURES_H
#define KT_DIFF_CAPTURES_H

#include "common/util/base.h"
#include "common/util/error.h"

#define KT_NO_INDEX (-1)

struct kt_capture_difference {
    const char *what; /* "kernel", "shape", "outcome", "layout", "argument" or "buffer" */
    ptrdiff_t index;  /* of the argument or the buffer; otherwise KT_NO_INDEX */
    char text[256];
};

struct kt_capture_diff {
    struct kt_capture_difference *items;
    size_t count, capacity;
};

/* Each target names one capture, as on a command line. Both captures are checked against their
 * digests first. The caller frees diff->items, also after a failure. */
int kt_diff_captures(struct kt_capture_diff *diff, const char *first, const char *second,
                     struct kt_error *err);

#endif
