/* Runs the watch kernel over the allocations that a launch's arguments point into, once before the
 * launch and once after it, on the launch's own stream. --on-nan keeps one of these
 * for each context. The caller has closed the gate, and the context is current. */
#ifndef KT_WATCH_PASS_H
#define KT_WATCH_PASS_H

#include "tracer/modes/pointer_list.h"
#include "tracer/modes/watch_kernel.h"

struct kt_watch_ranges {
    struct kt_watch_range *items;
    size_t count, capacity;
};

struct kt_watch_pass {
    /* These are set when the context is made. */
    CUfunction kernel;
    CUevent done;
    unsigned max_blocks;
    size_t device_memory;
    struct kt_watch_result *result; /* on the device */
    struct kt_watch_result *report; /* in pinned memory; valid after kt_watch_pass_end() succeeds */

    /* These describe the current launch. */
    struct kt_pointer_list list;
    struct kt_watch_ranges allocations_used; /* the caller sets each range's `other` */
    bool queued;                             /* the pass before the launch is queued */

    /* The rest is private to watch_pass.c. */
    bool abandoned; /* a pass may still be queued, or have left a partial result */
    /* The kernel's arguments are kept here, so that their 4 KiB need not be cleared for each pass.
     */
    struct kt_watch_arguments kernel_arguments;
};

/* Loads the kernel and allocates what it needs. `pass` is all zeros. */
int kt_watch_pass_init(struct kt_watch_pass *pass, struct kt_context *context,
                       struct kt_error *err);

/* Waits for other streams, and lists the launch's pointers and their allocations. Both lists stay
 * empty if the launch cannot be examined. */
int kt_watch_pass_list(struct kt_watch_pass *pass, struct kt_capture_session *session,
                       struct kt_error *err);
/* Queues `job` over the listed allocations, ahead of the launch. */
int kt_watch_pass_begin(struct kt_watch_pass *pass, const struct kt_capture_session *session,
                        enum kt_watch_job job, struct kt_error *err);
/* Queues `job` over `ranges` behind the launch, and waits for it. It returns KT_READING_NONE if no
 * pass was begun, if the gate gave way, or after --wait. If the GPU has failed, it warns and stops
 * watching. */
enum kt_reading kt_watch_pass_end(struct kt_watch_pass *pass,
                                  const struct kt_capture_session *session, enum kt_watch_job job,
                                  const struct kt_watch_ranges *ranges);

#endif
