/* How much more a process may put on disk. Sizes are counted here as they are sent, since the
 * recorder writes them later. One capture at a time. */
#ifndef KT_BUDGET_H
#define KT_BUDGET_H

#include "common/format/capture.h"

/* Counts bytes, or fails if they do not fit. After that nothing does. */
int kt_budget_spend(uint64_t bytes, struct kt_error *err);
/* At most what a capture's manifest takes. */
uint64_t kt_budget_of_manifest(const struct kt_capture *capture);
uint64_t kt_budget_used(void);
uint64_t kt_budget_left(void);
/* So much of what was counted has been removed. */
void kt_budget_refund(uint64_t bytes);
bool kt_budget_is_spent(void); /* any thread */

#endif
