/* Tracks the address ranges that have been freed and not allocated again, as a trace's events are
 * applied in order. */
#ifndef KT_FREED_H
#define KT_FREED_H

#include "common/format/schema.h"
#include "common/util/error.h"

/* A call that freed memory. */
struct kt_free {
    uint64_t address, bytes, after_launch;
    uint32_t call;
    uint32_t stream; /* 0 for a call that has none */
};

struct kt_freed_range {
    uint64_t start, end; /* the part that has not been allocated again */
    uint64_t serial;     /* counts the frees, so that the oldest can be forgotten */
    struct kt_free free;
};

/* All zeros is the empty set; free(ranges.items) ends it. It forgets old frees to stay small. */
struct kt_freed {
    KT_ARRAY(struct kt_freed_range) ranges; /* disjoint, in order of address */
    uint64_t frees;
};

/* Whether an event allocated or freed memory. A graph's launch can report the fault of a node that
 * ran after its allocations. */
bool kt_changes_allocations(const struct kt_event_row *event);
struct kt_free kt_free_of(const struct kt_event_row *event);
/* Applies an event. Any but a successful allocation or free is ignored. */
int kt_freed_follow(struct kt_freed *freed, const struct kt_event_row *event, struct kt_error *err);
/* Returns the call that freed this address, or NULL. */
const struct kt_free *kt_freed_find(const struct kt_freed *freed, uint64_t address);

#endif
