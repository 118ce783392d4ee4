/* Finds the loops in which one device mostly waits for the host to make the next launch. Rows are
 * added in the order of their calls. A zeroed struct has seen none. */
#ifndef KT_LOOPS_H
#define KT_LOOPS_H

#include "common/format/schema.h"

#define KT_LOOP_LAUNCHES 1000 /* fewer are no loop */

struct kt_loop_totals {
    uint64_t launches;
    uint64_t span;    /* from the start of the first kernel to the end of the last */
    uint64_t kernels; /* the sum of the kernels' times */
    uint64_t host;    /* the sum of the launch calls' times */
    uint64_t idle;    /* with no work queued, for any reason */
    uint64_t starved; /* how long the device was idle, with the next launch not yet made */
};

struct kt_loops {
    struct kt_loop_totals current, launch_bound;
    uint64_t first, last; /* the start and the end of all launch-bound loops together */
    uint64_t start;       /* of the current loop */
    uint64_t work_end;    /* the latest end of any work so far */
    bool host_blocked;    /* since the latest launch */
};

void kt_loops_add_launch(struct kt_loops *loops, const struct kt_launch_row *launch);
/* `blocks` says that the call may have held up its thread. The idle time after it is that call's
 * cost, and not the loop's. */
void kt_loops_add_event(struct kt_loops *loops, const struct kt_call *call, bool blocks);
/* Ends the current loop, and returns the totals of all that were launch-bound. */
struct kt_loop_totals kt_loops_finish(struct kt_loops *loops);

#endif
