/* Runs the watch kernel on a launch's own stream. A pass is a series of jobs that ends with a
 * search, whose result the host waits for. --on-nan keeps one of these for each context. The caller
 * has closed the gate, and the context is current. */
#ifndef KT_WATCH_PASS_H
#define KT_WATCH_PASS_H

#include "tracer/capture/capture_session.h"
#include "tracer/watch/watch_kernel.h"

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

    /* The rest is private to watch_pass.c. */
    CUstream stream;
    bool abandoned; /* a pass may still be queued, or have left a partial result */
    /* The kernel's arguments are kept here, so that their 4 KiB need not be cleared for each job.
     */
    struct kt_watch_arguments kernel_arguments;
};

/* Loads the kernel and allocates what it needs. `pass` is all zeros. */
int kt_watch_pass_init(struct kt_watch_pass *pass, struct kt_context *context,
                       struct kt_error *err);

/* Returns whether an abandoned pass is still queued. All passes share one result, so no new one can
 * begin until it has run. */
bool kt_watch_pass_is_busy(const struct kt_watch_pass *pass);
CUresult kt_watch_pass_begin(struct kt_watch_pass *pass, CUstream stream);
/* Queues a job that tallies nothing. There may be no ranges. */
CUresult kt_watch_pass_add(struct kt_watch_pass *pass, enum kt_watch_job job,
                           const struct kt_watch_ranges *ranges);
/* Queues a search of 1 to KT_WATCH_TALLIES ranges, and waits for it for at most --wait. */
CUresult kt_watch_pass_end(struct kt_watch_pass *pass, enum kt_watch_job job,
                           const struct kt_watch_ranges *ranges);

/* Makes a whole pass of one search. */
CUresult kt_watch_pass_search(struct kt_watch_pass *pass, CUstream stream, enum kt_watch_job job,
                              const struct kt_watch_ranges *ranges);
/* Reads one aligned word of 32 bits from the GPU, in a pass of its own. */
CUresult kt_watch_pass_read(struct kt_watch_pass *pass, CUstream stream, uint64_t address,
                            uint32_t *word);

#endif
