/* Learns how far the GPU has come, with no wait and no GPU times. A launch that is known to have
 * finished is no suspect, even if it faults in a replay. */
#ifndef KT_PROGRESS_MARKS_H
#define KT_PROGRESS_MARKS_H

#include "tracer/capture/capture_session.h"

/* Serves as a mode's prepare_context(). */
int kt_progress_marks_prepare(struct kt_context *context, struct kt_error *err);
/* Call it before each launch, with the gate closed. `now` is from kt_steady_clock(). */
void kt_progress_marks_advance(const struct kt_capture_session *session, uint64_t now);
/* Sets what is known to have finished. The caller holds the link's lock. */
void kt_progress_marks_fill(struct kt_watch_row *row);

#endif
