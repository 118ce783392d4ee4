/* The rolling snapshot of --on-fault. Each watched launch stores its inputs as a capture would, so
 * only changed chunks move. Chunk files cannot be rewritten, so those that have gone unused for
 * longest are removed. One capture at a time. */
#ifndef KT_SNAPSHOT_H
#define KT_SNAPSHOT_H

#include "tracer/modes/watch.h"

/* Stores the inputs of a launch that is about to be made. */
int kt_snapshot_take(struct kt_capture_session *session, const struct kt_launch *launch,
                     struct kt_error *err);

#endif
