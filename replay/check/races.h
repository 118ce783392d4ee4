/* Makes suspects of the conflicts between a recording's operations. */
#ifndef KT_RACES_H
#define KT_RACES_H

#include "replay/check/checker.h"
#include "replay/check/conflicts.h"

/* All zeros is the start of a recording. */
struct kt_races {
    struct kt_happens_before order;
    struct kt_conflicts conflicts;
    KT_ARRAY(bool) has_fence; /* for each operation */
    size_t events;
    bool has_ended;
};

/* Takes each operation in order, with what it accessed. `code` is NULL unless it is a launch. */
void kt_races_follow(struct kt_races *races, struct kt_checker *checker, size_t operation,
                     const struct kt_footprint *footprint, const struct kt_instructions *code);
void kt_races_free(struct kt_races *races);

#endif
