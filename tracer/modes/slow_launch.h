/* Follows a launch that outlasted --wait under --on-fault. Nothing tells yet whether it hangs or is
 * only slow, and a program that hangs is usually killed. Its capture and a finding of a hang are
 * therefore published at once, and both are taken back if it turns out to finish.
 *
 * There is at most one such launch, because no other is watched while it runs: a fault could not be
 * told to be the one's or the other's. The caller of each function has closed the gate. */
#ifndef KT_SLOW_LAUNCH_H
#define KT_SLOW_LAUNCH_H

#include "tracer/capture/capture_session.h"

/* Begins to follow the session's launch, and takes over its capture. `done` is an event of its
 * context that nothing else uses. Fails if the capture cannot be published. */
int kt_slow_launch_begin(struct kt_capture_session *session, CUevent done, struct kt_error *err);
/* Returns whether a slow launch is being followed. This alone may be called with the gate open. */
bool kt_slow_launch_is_pending(void);
/* Looks at the slow launch before `next` is made, and acts on its end. It waits for some time if
 * `next` is on the same stream, since `next` could not start sooner anyway. */
void kt_slow_launch_check(const struct kt_launch *next);
/* Looks at it without waiting. Call this before a context is destroyed, since nothing tells
 * afterwards how the launch ended. */
void kt_slow_launch_poll(void);
/* Looks at it for the last time, and reports a hang if it still runs. */
void kt_slow_launch_conclude(void);

#endif
