/* Fills what a launch only writes with bytes that are not its answer. */
#ifndef KT_POISON_H
#define KT_POISON_H

#include "replay/access/usage.h"
#include "replay/challenge/variation.h"

/* Fills an empty variation. It fails unless the recorded code is still right under it. */
int kt_poison_make(struct kt_variation *variation, struct kt_session *session,
                   const struct kt_usage *usage, uint64_t timeout,
                   const struct kt_compare_options *compare, struct kt_error *err);
/* Returns whether the element of a difference is still poison. */
bool kt_poison_remains(const struct kt_difference *difference);

#endif
