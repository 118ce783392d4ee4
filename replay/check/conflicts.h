/* Remembers the accesses that later work could still race with, and finds those that it does. An
 * access is forgotten once the host has waited for it, or a later one stands for it, so a loop
 * needs no more memory as it goes on. */
#ifndef KT_CONFLICTS_H
#define KT_CONFLICTS_H

#include "replay/access/footprint.h"
#include "replay/check/happens_before.h"

/* The latest operation and an earlier one have bytes in common, one of them writes those, and
 * nothing orders the two. */
struct kt_conflict {
    size_t earlier;
    uint32_t timeline; /* of that one */
    unsigned earlier_kind, later_kind;
    uint64_t address, end; /* the first byte in common, and a bound on the last in that tile */
};

/* All zeros is empty. */
struct kt_conflicts {
    KT_ARRAY(struct kt_conflict) found;
    /* An operation was unordered with an access for which there had been no room. */
    bool has_missed;
    struct kt_map tiles;
};

/* These take the operation that `order` has just followed, in this order. They return false when
 * memory runs out. The first replaces `found`. */
bool kt_conflicts_find(struct kt_conflicts *conflicts, const struct kt_happens_before *order,
                       const struct kt_footprint *footprint);
bool kt_conflicts_remember(struct kt_conflicts *conflicts, const struct kt_happens_before *order,
                           const struct kt_footprint *footprint, size_t operation);
/* Forgets the accesses to memory that the driver hands out again, since it orders that itself. */
void kt_conflicts_forget(struct kt_conflicts *conflicts, uint64_t start, uint64_t end);
void kt_conflicts_free(struct kt_conflicts *conflicts);

#endif
