/* Follows what orders a process's work: its streams, the CUDA events between them, and the host's
 * waits and queries. It is given a trace's events in order, by `why` or by the tracer itself.
 *
 * Work is named by its call and its position, which for a launch is its id. An event row comes
 * after all work up to its `after_launch`.
 *
 * Memory is bounded, so old facts may be forgotten. That never makes work count as finished, and
 * never makes two pieces of work count as unordered. One thread at a time may use an ordering. */
#ifndef KT_ORDERING_H
#define KT_ORDERING_H

#include "common/format/schema.h"

struct kt_ordering;

struct kt_ordering *kt_ordering_new(void);           /* returns NULL when memory runs out */
void kt_ordering_free(struct kt_ordering *ordering); /* NULL is accepted */

/* The functions that return an int fail only when memory runs out. */

/* Applies an event of the driver function `name`. A call that failed or has not returned shows
 * nothing, and is ignored. */
int kt_ordering_follow(struct kt_ordering *ordering, const struct kt_event_row *event,
                       const char *name);
/* These record that the work up to `position` has finished, on the call's stream or on every stream
 * of its context. */
int kt_ordering_finish_stream(struct kt_ordering *ordering, const struct kt_call *call,
                              uint64_t position);
int kt_ordering_finish_context(struct kt_ordering *ordering, const struct kt_call *call,
                               uint64_t position);
bool kt_ordering_has_finished(const struct kt_ordering *ordering, const struct kt_call *work,
                              uint64_t position);
/* The same for the work that an event row queued, such as a graph's conditional node. */
bool kt_ordering_event_has_finished(const struct kt_ordering *ordering,
                                    const struct kt_event_row *event);

/* The rest serves to find work that nothing orders. */

/* Returns whether an event frees memory without first waiting for the GPU. cuMemFree() and the
 * frees of host memory do wait. The frees of a pool's memory, and those on a stream, do not, and
 * nor does cuMemUnmap(). A graph orders its own frees, so they do not count. */
bool kt_frees_without_waiting(const struct kt_event_row *event);
/* Assumes that a stream whose creation is not in the trace is the legacy default stream, which
 * waits for all blocking streams as they do for it. Call this for each launch, and before following
 * each event but the creation of a stream. It is only a guess, so do not mix it with asking what
 * has finished. */
void kt_ordering_assume_default_stream(struct kt_ordering *ordering, const struct kt_call *call,
                                       uint64_t position);
/* Assumes that the call's stream waits, in a way that the trace does not show, for all work up to
 * `position`. */
void kt_ordering_assume_wait(struct kt_ordering *ordering, const struct kt_call *call,
                             uint64_t position);
/* Returns whether `work` could still be running when the next work on the stream of `later`
 * starts. */
bool kt_ordering_may_overlap(const struct kt_ordering *ordering, const struct kt_call *work,
                             uint64_t position, const struct kt_call *later);

#endif
