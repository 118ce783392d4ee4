/* Keeps the row of each allocation that has not been freed. A trace that lacks the start of its
 * process begins with those rows, so that readers know the memory that its launches use. */
#ifndef KT_LIVE_ALLOCATIONS_H
#define KT_LIVE_ALLOCATIONS_H

#include "common/format/schema.h"
#include "common/util/error.h"
#include "common/util/map.h"

/* Initialise it with zeros. */
struct kt_live_allocations {
    struct kt_map rows; /* by address, a copy of each kt_event_row */
};

/* Takes any event. */
int kt_live_allocations_follow(struct kt_live_allocations *live, const struct kt_event_row *event,
                               struct kt_error *err);
/* Returns all `rows.count` rows, oldest first, for the caller to free; or NULL without memory. */
struct kt_event_row *kt_live_allocations_list(const struct kt_live_allocations *live);
void kt_live_allocations_clear(struct kt_live_allocations *live);

#endif
