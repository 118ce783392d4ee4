/* Guards the bytes beside what a launch writes. A store there is often invisible on the recorded
 * memory: it may put a zero on a zero, or fall outside every allocation. */
#ifndef KT_MARGINS_H
#define KT_MARGINS_H

#include "replay/access/usage.h"
#include "replay/challenge/variation.h"

#define KT_MARGIN 256 /* bytes on each side */

/* Bytes beside an allocation, which are in no buffer. */
struct kt_outer_margin {
    uint64_t start, end;
    size_t region;
};

/* All zeros is empty. */
struct kt_margins {
    struct kt_byte_set
        inner; /* in the buffers; the variation has a pattern there, before and after */
    KT_ARRAY(struct kt_outer_margin) outer;
};

static inline bool kt_margins_are_empty(const struct kt_margins *margins)
{
    return !margins->inner.tiles.count && !margins->outer.count;
}

/* Adds margins to a variation under which the recorded code is right, as far as it stays right. */
int kt_margins_make(struct kt_margins *margins, struct kt_variation *variation,
                    struct kt_session *session, const struct kt_usage *usage, uint64_t timeout,
                    const struct kt_compare_options *compare, struct kt_error *err);
/* These enclose the judging of new code under that variation. If the code has written in a margin,
 * the second makes the verdict `differs`, says where, and returns 1. */
int kt_margins_fill(const struct kt_margins *margins, struct kt_session *session,
                    struct kt_error *err);
int kt_margins_judge(const struct kt_margins *margins, struct kt_session *session,
                     struct kt_report *report, struct kt_error *err);
void kt_margins_free(struct kt_margins *margins);

#endif
