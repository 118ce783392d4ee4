/* --distinct: one launch for each kernel, cubin, grid, block and shared size. Handles and shapes
 * sort out nearly all launches at once. Only a capture can ask for the cubin, which sorts out the
 * same code under another handle. */
#ifndef KT_DISTINCT_H
#define KT_DISTINCT_H

#include "common/format/capture.h"
#include "tracer/trace/launch.h"

/* Under the link's lock. */
bool kt_distinct_is_new_launch(const struct kt_launch *launch);
/* Takes that lock. A handle that is unloaded may come back as other code. */
void kt_distinct_forget_handles(void);
/* For a capture that has its launch and its cubin. One capture at a time. */
bool kt_distinct_is_new_capture(const struct kt_capture *capture);

#endif
