/* Finds the first launch at which two runs with --digest diverge. Processes are paired by
 * diff_pairing.h, and launches in the order of their fingerprints. It prints nothing. */
#ifndef KT_DIFF_RUNS_H
#define KT_DIFF_RUNS_H

#include "common/read/rank_groups.h"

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

/* A launch of one of the runs. It borrows from the struct kt_run_diff that holds it. */
struct kt_diff_launch {
    const struct kt_process_view *process;
    uint64_t id;                 /* 0 for none */
    struct kt_trace *trace;      /* the process's; NULL when `id` is 0 */
    struct kt_launch_row launch; /* its id is 0 if the trace lacks the launch */
};

/* The launches of one run that came before any divergence. */
struct kt_diff_counts {
    uint64_t compared;  /* they agree */
    uint64_t unchecked; /* they have no sums, or are undecided */
    uint64_t undecided; /* their sums differ, but stale bytes or addresses may be the cause */
    struct kt_diff_launch first_undecided; /* in the first run */
};

struct kt_diff_run {
    struct kt_run_view view;
    KT_ARRAY(struct kt_trace *) traces; /* one for each process; NULL until it is needed */
    /* The run has fingerprints of the kind KT_FINGERPRINTS_WHOLE, or of the kind with regions. */
    bool has_whole_sums, has_regions;
};

struct kt_run_diff {
    struct kt_diff_run runs[2];
    /* Why the fingerprints cannot be compared, or NULL. If it is set, all of the below is empty. */
    const char *incomparable;

    enum kt_divergence divergence;
    struct kt_diff_launch sides[2]; /* where the runs diverge; none for a run that has ended */
    struct kt_diff_counts counts;   /* of the process that diverges, or else of all processes */
    struct kt_strlist notes;        /* what ktrace noted in either run, such as what it skipped */
    struct kt_rank_groups job;      /* the ranks, by where each diverges */

    /* These are filled only for KT_DIFF_ALL, and are of the first run. */
    KT_ARRAY(struct kt_diff_launch) later; /* the further launches of KT_DIVERGENCE_OUTPUT */
    uint64_t later_inputs;                 /* the number of further ones of KT_DIVERGENCE_INPUT */
    uint64_t later_unchecked;
    /* The first further launch at which a process faulted in one run or took another sequence.
     * Nothing after it in that process was compared. */
    struct kt_diff_launch stop;
};

/* Whether to stop at the first launch that writes something else, or to go on past it. */
enum kt_diff_extent { KT_DIFF_FIRST, KT_DIFF_ALL };

/* End the result with kt_run_diff_clear(), also after a failure. */
int kt_diff_runs(struct kt_run_diff *diff, const char *first, const char *second,
                 enum kt_diff_extent extent, struct kt_error *err);
void kt_run_diff_clear(struct kt_run_diff *diff);

#endif
