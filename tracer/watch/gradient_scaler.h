/* Holds back a finding that PyTorch's gradient scaler may excuse.
 *
 * Training in f16 raises its loss scale until the backward pass overflows, and then skips that step
 * and lowers the scale. A finding in a backward pass therefore waits for the scaler's next update.
 * If the scaler skips the step, the finding becomes a note. If it does not, or no scaler appears,
 * the finding is kept like any other. The caller has closed the gate, or the process is ending. */
#ifndef KT_GRADIENT_SCALER_H
#define KT_GRADIENT_SCALER_H

#include "tracer/watch/nan_findings.h"
#include "tracer/watch/nan_search.h"

/* Call this after each watched launch, on the thread that made it, once the pass is free again. */
void kt_gradient_scaler_follow(const struct kt_launch *launch, const struct kt_nan_search *search,
                               struct kt_watch_pass *pass);
/* Returns whether a finding in this launch must wait. */
bool kt_gradient_scaler_may_excuse(const struct kt_launch *launch,
                                   const struct kt_nan_search *search);
/* Makes a finding wait. Returns whether the caller should publish its capture meanwhile. That is
 * not worth its cost once a scaler is known to be at work. */
bool kt_gradient_scaler_defer(const struct kt_nan_finding *finding);
/* Returns whether a finding waits. Values in later launches are then taken for its consequences. */
bool kt_gradient_scaler_is_awaited(void);
/* Keeps a finding that still waits, and says how many steps were skipped. */
void kt_gradient_scaler_finish(void);

#endif
