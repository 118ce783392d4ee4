/* When a device had any work running. Work is added in any order, and joins a timeline once the
 * caller knows that nothing earlier can follow; the old end of that is dropped, so memory depends
 * on how much is in flight and not on the length of the run. All zeros is a device with no work. */
#ifndef KT_BUSY_H
#define KT_BUSY_H

#include "common/util/base.h"

struct kt_interval {
    uint64_t start, end;
};

struct kt_busy_span {
    uint64_t start, end;
    uint64_t before; /* all the busy time before it */
};

struct kt_busy {
    uint64_t first, last, total; /* of what is settled */

    /* Work that is not settled yet: both lists are in order of start. */
    struct kt_interval fresh[256];
    KT_ARRAY(struct kt_interval) pending;
    size_t fresh_count, head;
    KT_ARRAY(struct kt_busy_span) timeline;
};

/* Both fail only when memory runs out. */
int kt_busy_add(struct kt_busy *busy, uint64_t start, uint64_t end);
/* No more work will start before `until`, and no question will be about a time before `since`. */
int kt_busy_settle(struct kt_busy *busy, uint64_t until, uint64_t since);

uint64_t kt_busy_between(const struct kt_busy *busy, uint64_t from, uint64_t to);
/* How long it had been idle at `to`, counting from `from` at the earliest. */
uint64_t kt_busy_idle_before(const struct kt_busy *busy, uint64_t from, uint64_t to);
/* The first busy moment from `time` on, or UINT64_MAX when none is settled. */
uint64_t kt_busy_next(const struct kt_busy *busy, uint64_t time);
void kt_busy_free(struct kt_busy *busy);

#endif
