/* Finds the loops in which one device mostly waits for the host to make the next launch. Rows are
 * added in the order of their calls. A zeroed struct has seen none. */
#ifndef KT_LOOPS_H
#define KT_LOOPS_H

#include "common/format/schema.h"

#define KT_LOOP_LAUNCHES 1000 /* fewer are no loop */

/* The times that the host paused just before it launched one kernel. */
struct kt_pauses {
    uint32_t kernel;
    uint64_t count, total;
    uint64_t launch; /* the id of the latest launch after one */
};

struct kt_loop_totals {
    uint64_t launches;
    uint64_t span;           /* from the start of the first kernel to the end of the last */
    uint64_t kernels;        /* the sum of the kernels' times */
    uint64_t host;           /* the sum of the launch calls' times */
    uint64_t idle;           /* with no work queued, for any reason */
    uint64_t starved;        /* how long the device was idle, with the next launch not yet made */
    uint64_t left_out;       /* the idle time of warming up, and of pauses that recur */
    struct kt_pauses pauses; /* the recurring ones that took longest */
};

struct kt_loops {
    struct kt_loop_totals current, launch_bound;
    uint64_t first, last; /* the start and the end of all launch-bound loops together */
    uint64_t start;       /* of the current loop */
    uint64_t work_end;    /* the latest end of any work so far, had the device not been shared */
    uint64_t gap;         /* the idle time since the latest launch */
    uint64_t warm_up;     /* the idle time before each kernel's first launch, in or out of loops */
    bool host_blocked;    /* since the latest launch */
    bool stream_waits;    /* queued work may be waiting for an event, a value or a host function */
    struct kt_paused_kernel {
        uint64_t seen;           /* in the whole process */
        struct kt_pauses pauses; /* in the current loop */
    } paused[32];
};

void kt_loops_add_launch(struct kt_loops *loops, const struct kt_launch_row *launch);
/* `blocks` says that the call may have held up its thread. The idle time after it is that call's
 * cost, and not the loop's. */
void kt_loops_add_event(struct kt_loops *loops, const struct kt_event_row *event, bool blocks);
/* Ends the current loop, and returns the totals of all that were launch-bound. */
struct kt_loop_totals kt_loops_finish(struct kt_loops *loops);

#endif
