/* Implements --distinct, which captures one launch for each combination of kernel, cubin, grid,
 * block and shared memory size. A launch's handle and shape reject nearly all repeats cheaply. The
 * cubin is known only during a capture, so a second test there rejects the same code under another
 * handle. */
#ifndef KT_DISTINCT_H
#define KT_DISTINCT_H

#include "common/format/capture.h"
#include "tracer/registry/launch.h"

/* The caller holds the link's lock. */
bool kt_distinct_is_new_launch(const struct kt_launch *launch);
/* Call this when code is unloaded, because the driver may reuse its handles. It takes the link's
 * lock. */
void kt_distinct_forget_handles(void);
/* The capture has its launch and its cubin, but no memory yet. The caller has closed the gate. */
bool kt_distinct_is_new_capture(const struct kt_capture *capture);

#endif
