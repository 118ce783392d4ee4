/* The order that CUDA guarantees between a recording's operations, with vector clocks. Each stream
 * is a timeline, and so are each branch of a graph and the host. The host's calls count as one
 * sequence, whatever their threads.
 *
 * Where the recording does not tell what a wait was for, it is taken to be for all earlier work.
 * Two operations that count as unordered therefore are so. common/format/ordering.h answers a like
 * question of a live trace, with bounded memory, and may forget. */
#ifndef KT_HAPPENS_BEFORE_H
#define KT_HAPPENS_BEFORE_H

#include "common/format/schema.h"
#include "common/util/error.h"
#include "common/util/map.h"

#define KT_TIMELINE_LIMIT 4096

/* For each timeline, how many of the recording's operations its part of the past reaches to. */
struct kt_clock {
    uint32_t *items;
    size_t count, capacity;
};

/* All zeros is the start of a recording. */
struct kt_happens_before {
    uint32_t timeline; /* of the latest operation */
    /* The launch that the latest may overlap as its programmatic dependent, plus 1; or 0. */
    size_t primary;

    KT_ARRAY(struct kt_timeline) timelines;
    struct kt_map numbers; /* by a stream and a branch: a timeline, plus 1 */
    struct kt_map records; /* by an event's handle */
    struct kt_clock finished, legacy;
    bool out_of_memory;
};

/* Takes the operations in order. It fails past KT_TIMELINE_LIMIT, and when memory runs out. */
int kt_happens_before_follow(struct kt_happens_before *order, const struct kt_operation_row *row,
                             size_t operation, struct kt_error *err);
/* These say whether an operation of a timeline ends before the latest one starts, and whether the
 * host has waited for it. The first counts a launch as starting at its wait for `primary`. */
bool kt_happens_before_latest(const struct kt_happens_before *order, uint32_t timeline,
                              size_t operation);
bool kt_happens_before_host(const struct kt_happens_before *order, uint32_t timeline,
                            size_t operation);
/* Has the latest operation's timeline and another wait for each other, as they may through a flag.
 */
void kt_happens_before_link(struct kt_happens_before *order, uint32_t timeline);
/* Has the host wait for the latest operation. */
void kt_happens_before_finish(struct kt_happens_before *order);
void kt_happens_before_free(struct kt_happens_before *order);

#endif
