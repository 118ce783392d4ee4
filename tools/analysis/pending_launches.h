/* Finds the launches of a trace that are not known to have finished, stream by stream.
 *
 * A launch is known to have finished if it has GPU times, if later work on its stream has, or if
 * the host afterwards waited for, or successfully queried, its stream, its context, or an event or
 * a stream that comes after it. A wait may also be the one that ktrace makes before a capture, and
 * under --checkpoint ktrace queries an event of its own. */
#ifndef KT_PENDING_LAUNCHES_H
#define KT_PENDING_LAUNCHES_H

#include "common/format/ordering.h"
#include "common/store/trace_file.h"

#define KT_CONDITIONAL_LIMIT 1000

/* The pending launches of one stream. */
struct kt_pending_stream {
    uint32_t context, stream, device;
    uint64_t count, first_row, last_row;
    uint64_t since; /* from this time on, nothing is known to have held back the first of them */
};

/* Start it as all zeros. */
struct kt_pending_launches {
    KT_ARRAY(struct kt_pending_stream) streams; /* in the order of their first launches */
    /* The kernels in the body of a conditional node have no rows until they have finished. This has
     * the nodes that are not known to have finished, oldest first, up to KT_CONDITIONAL_LIMIT. */
    KT_ARRAY(struct kt_event_row) conditionals;
    uint64_t conditional_count; /* of all such nodes, even those that did not fit the list */
    bool has_conditionals;      /* the trace has a conditional node, finished or not */

    uint64_t count;         /* of all pending launches, even on streams that did not fit the list */
    struct kt_call failure; /* the first call that failed; its status is 0 if none did */
    struct kt_call fault;   /* the first call that reported a fault on the GPU */
    struct kt_call no_context; /* a call that lacked a context, and has not been repeated */
    struct kt_call blocked;    /* the oldest call that has not returned */
    uint64_t faulted_id; /* set by the caller: a launch that a capture shows to have faulted */
    bool frees_early;    /* some call freed memory without waiting for the GPU */
    uint32_t allocators; /* a bit for each enum kt_memory that was allocated */
    struct kt_ordering *ordering;
    struct kt_watch_row watch;
    uint64_t timed_rows, timed_until; /* the leading launches that have GPU times, and their end */
};

/* Goes through the whole trace, to learn the failing calls and what has finished. End the result
 * with kt_pending_launches_clear(), also after a failure. */
int kt_pending_launches_read(struct kt_pending_launches *pending, struct kt_trace *trace,
                             struct kt_error *err);
/* Records that the capture of this launch waited for the earlier work on its stream or, with
 * `whole_context`, on every stream of its context. The trace has no row for that wait. */
int kt_pending_launches_add_capture_wait(struct kt_pending_launches *pending,
                                         const struct kt_launch_row *launch, bool whole_context,
                                         struct kt_error *err);
/* Fills `streams`, `conditionals` and their counts. Call it once, after the two functions above. */
int kt_pending_launches_collect(struct kt_pending_launches *pending, struct kt_trace *trace,
                                struct kt_error *err);
void kt_pending_launches_clear(struct kt_pending_launches *pending);
bool kt_pending_launches_contains(const struct kt_pending_launches *pending,
                                  const struct kt_launch_row *launch);
/* Finds a stream's next pending launch at or after *row, and moves *row past it. Returns 1 if there
 * is one, 0 if there is none, and -1 on failure. */
int kt_pending_launches_next(const struct kt_pending_launches *pending, struct kt_trace *trace,
                             const struct kt_pending_stream *stream, uint64_t *row,
                             struct kt_launch_row *launch, struct kt_error *err);

#endif
