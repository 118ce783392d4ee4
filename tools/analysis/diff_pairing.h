/* Decides which process of one run is compared with which of another. */
#ifndef KT_DIFF_PAIRING_H
#define KT_DIFF_PAIRING_H

#include "common/read/run_view.h"

struct kt_diff_process {
    const struct kt_process_view *view;
    const struct kt_trace *trace;
};

struct kt_diff_processes {
    struct kt_diff_process *items;
    size_t count, capacity;
};

/* Takes each run's processes in the order of their names, and leaves those that are to be compared
 * at the same indexes. Fails if the runs have different numbers of them. */
int kt_diff_pair_processes(struct kt_diff_processes runs[2], struct kt_error *err);

#endif
