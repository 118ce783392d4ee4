/* Tracks when a device had any work running. Work is added in any order, and is settled into a
 * timeline once the caller knows that no earlier work can follow. The old end of the timeline is
 * dropped, so memory use depends on how much work is in flight and not on the length of the run. A
 * zeroed struct is a device with no work. */
#ifndef KT_BUSY_H
#define KT_BUSY_H

#include "common/util/base.h"

struct kt_interval {
    uint64_t start, end;
};

struct kt_busy_span {
    uint64_t start, end;
    uint64_t before; /* the total busy time before this span */
};

struct kt_busy {
    uint64_t first, last, total; /* start, end and sum of the settled busy time */

    /* Work that is not settled yet: both lists are in order of start. */
    struct kt_interval fresh[256];
    KT_ARRAY(struct kt_interval) pending;
    size_t fresh_count, head;
    KT_ARRAY(struct kt_busy_span) timeline;
};

/* This and kt_busy_settle() fail only when memory runs out. */
int kt_busy_add(struct kt_busy *busy, uint64_t start, uint64_t end);
/* The caller promises that no more work will start before `until`, and that it will not ask about
 * any time before `since`. */
int kt_busy_settle(struct kt_busy *busy, uint64_t until, uint64_t since);

uint64_t kt_busy_between(const struct kt_busy *busy, uint64_t from, uint64_t to);
/* Gives how long the device had been idle at `to`, counting from `from` at the earliest. */
uint64_t kt_busy_idle_before(const struct kt_busy *busy, uint64_t from, uint64_t to);
/* Gives the first busy time at or after `time`, or UINT64_MAX if none is settled. */
uint64_t kt_busy_next(const struct kt_busy *busy, uint64_t time);
void kt_busy_free(struct kt_busy *busy);

#endif
