/* Holds a finding until the operator that made its launch returns. Only then is it known whether
 * the value is in the operator's result, of which type that is, and at which index. The caller has
 * closed the gate, or the process is ending. */
#ifndef KT_NAN_PENDING_H
#define KT_NAN_PENDING_H

#include "tracer/watch/nan_evidence.h"

/* The caller publishes the launch's capture, which is withdrawn if the finding comes to nothing. */
void kt_nan_pending_hold(const struct kt_nan_evidence *evidence, const struct kt_launch *launch);
/* Returns whether a finding waits. Values in the operator's later launches are its consequences. */
bool kt_nan_pending_exists(void);
/* Decides the finding that waits for these tensors, or with NULL any that waits. */
void kt_nan_pending_settle(const struct kt_launch_tensors *tensors);

#endif
