/* Keeps the GPU busy with later operations while the host analyses an earlier one.
 *
 * The analysis of a launch sometimes reads the GPU's memory as the launch left it, and a fault must
 * be known to be one launch's. So a launch is queued only if an earlier one from its site needed no
 * such read, and every other runs alone. If a queued launch needs a read after all, or anything
 * fails while one is queued, the check has to begin again in lockstep. */
#ifndef KT_RUN_AHEAD_H
#define KT_RUN_AHEAD_H

#include "replay/check/checker.h"

/* Takes the operations in order. It runs one, and gives a launch's footprint. If one that runs
 * alone faults or hangs, that only loses the session. */
int kt_run_ahead_to(struct kt_checker *checker, size_t operation, struct kt_footprint *footprint,
                    struct kt_observed_launch *observed, struct kt_error *err);
/* This comes before a read of what the launch at hand has left. It fails if that may be gone. */
int kt_run_ahead_claim_memory(struct kt_checker *checker, size_t operation, struct kt_error *err);

#endif
