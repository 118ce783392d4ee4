/* What the watching modes share: --on-fault, --on-nan and --digest. They wait for each selected
 * launch and examine it, and capture only what they blame. Watching stops for
 * good once the launch to blame is found or the context has failed. */
#ifndef KT_WATCH_H
#define KT_WATCH_H

#include "tracer/capture/capture_session.h"

/* Any thread may call these four. */
void kt_watch_stop(void);
/* Stops watching because the launch to blame is found. */
void kt_watch_stop_at_finding(void);
bool kt_watch_is_running(void);
bool kt_watch_has_found(void);

/* Interprets the result of waiting for a launch and for the pass that reads its memory. If the GPU
 * has failed, it warns and stops watching. */
enum kt_reading kt_watch_reading_of(const struct kt_launch *launch, CUresult result);

/* These two serve as the members of struct kt_mode that have the same names. */
void kt_watch_refuse_launch(const struct kt_launch *launch, const char *reason);
void kt_watch_finish_launch(struct kt_capture_session *session, const struct kt_error *failure);

#endif
