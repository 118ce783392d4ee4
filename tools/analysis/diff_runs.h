/* Finds the first launch at which two runs with --digest diverge. Processes are paired in the order
 * of their names, and launches in the order of their fingerprints. It prints nothing. */
#ifndef KT_DIFF_RUNS_H
#define KT_DIFF_RUNS_H

#include "common/read/run_view.h"

/* When two processes diverge at the same launch id, the earlier kind here is reported. */
enum kt_divergence {
    KT_DIVERGENCE_NONE,
    KT_DIVERGENCE_FAULT,    /* the launch faulted in one run only */
    KT_DIVERGENCE_OUTPUT,   /* it wrote something else from the same inputs */
    KT_DIVERGENCE_INPUT,    /* it wrote something else, and its inputs differed too */
    KT_DIVERGENCE_SEQUENCE, /* the runs launch different kernels, or one of them has ended */
};
/* "fault", "output", "input" or "sequence"; NULL for KT_DIVERGENCE_NONE. */
const char *kt_divergence_name(enum kt_divergence divergence);

/* One of the two runs, and the place in it where they diverge. */
struct kt_diff_side {
    struct kt_run_view run;
    const struct kt_process_view *process;
    uint64_t id;                 /* the launch; 0 if this run has ended, or if the runs agree */
    struct kt_trace *trace;      /* the process's; NULL when `id` is 0 */
    struct kt_launch_row launch; /* its id is 0 if the trace lacks the launch */
};

struct kt_run_diff {
    enum kt_divergence divergence;
    /* Launches that agree, and launches that have no sums to compare. With a divergence these count
     * the launches before it in its process, and otherwise those of all processes. */
    uint64_t compared, unchecked;
    struct kt_diff_side sides[2];
};

/* End the result with kt_run_diff_clear(), also after a failure. */
int kt_diff_runs(struct kt_run_diff *diff, const char *first, const char *second,
                 struct kt_error *err);
void kt_run_diff_clear(struct kt_run_diff *diff);

#endif
