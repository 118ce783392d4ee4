/* Which launches of a trace are not known to have finished, stream by stream.
 *
 * A launch has finished if it has GPU times, if later work on its stream has, or if the host waited
 * for its stream or its context afterwards: the application, or ktrace before a capture. */
#ifndef KT_PENDING_LAUNCHES_H
#define KT_PENDING_LAUNCHES_H

#include "common/store/trace_file.h"
#include "common/util/map.h"

/* The launches of one stream that are not known to have finished. */
struct kt_pending_stream {
    uint32_t context, stream, device;
    uint64_t count, first_row, last_row;
    uint64_t since; /* the time from which nothing is known to have held back the first of them */
};

/* All zeros is the empty backlog. */
struct kt_pending_launches {
    KT_ARRAY(struct kt_pending_stream) streams; /* in the order of their first launches */
    uint64_t count;                             /* also of launches on streams beyond those kept */
    struct kt_call failure, fault; /* the first call that failed, and that reported a fault */
    struct kt_call blocked;        /* the oldest call that has not returned */
    uint64_t faulted_id; /* the id of a launch that a capture shows to have faulted, or 0 */
    struct kt_map stream_progress, context_progress;
};

/* Before kt_pending_launches_read(): a capture waited for the earlier work on this launch's stream
 * or, with `whole_context`, on all of its context's. The trace has no row for that wait. */
int kt_pending_launches_add_capture_wait(struct kt_pending_launches *pending,
                                         const struct kt_launch_row *launch, bool whole_context,
                                         struct kt_error *err);
/* End it with kt_pending_launches_clear(), also after a failure. */
int kt_pending_launches_read(struct kt_pending_launches *pending, struct kt_trace *trace,
                             struct kt_error *err);
void kt_pending_launches_clear(struct kt_pending_launches *pending);
bool kt_pending_launches_contains(const struct kt_pending_launches *pending,
                                  const struct kt_launch_row *launch);
/* Gives a queue's next launch from *row on, and moves *row past it. Returns 1, 0 at the end, or -1.
 */
int kt_pending_launches_next(const struct kt_pending_launches *pending, struct kt_trace *trace,
                             const struct kt_pending_stream *stream, uint64_t *row,
                             struct kt_launch_row *launch, struct kt_error *err);

#endif
