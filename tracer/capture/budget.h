/* Limits how much a process puts on disk. Bytes are counted here as they are sent, because the
 * recorder writes them later. The caller has closed the gate, unless a comment says otherwise. */
#ifndef KT_BUDGET_H
#define KT_BUDGET_H

#include "common/format/capture.h"

/* The rules of a budget, which the mode chooses. */
struct kt_budget_policy {
    uint64_t (*limit)(void);
    /* Without --budget, spending also stops when the disk's free space would fall below what it was
     * at the start, divided by this. The job's other processes draw on the same disk. */
    unsigned reserve_divisor;
    /* Describes in `err` why `bytes` more do not fit, and returns -1. */
    int (*explain)(uint64_t bytes, struct kt_error *err);
};

/* Call this at start-up. Without a policy nothing is counted, and everything fits. */
void kt_budget_set_policy(const struct kt_budget_policy *policy);

struct kt_budget {
    const struct kt_budget_policy *policy;
    uint64_t used;
    bool spent;
};
/* Puts another budget in force, and returns the one that was. */
struct kt_budget kt_budget_exchange(struct kt_budget next);

/* Counts bytes, or fails if they do not fit. After a failure nothing fits until there is a refund.
 */
int kt_budget_spend(uint64_t bytes, struct kt_error *err);
/* Gives back bytes whose files have been removed. */
void kt_budget_refund(uint64_t bytes);
/* Returns an upper bound on the size of a capture's manifest. */
uint64_t kt_budget_of_manifest(const struct kt_capture *capture);
uint64_t kt_budget_used(void);
uint64_t kt_budget_left(void);
/* Any thread may ask this at any time. */
bool kt_budget_is_spent(void);

#endif
