/* Compares the work that the ranks of a job did. */
#ifndef KT_RANK_LOADS_H
#define KT_RANK_LOADS_H

#include "common/read/rank_groups.h"

struct kt_rank_load {
    const struct kt_process_view *process;
    uint64_t launches, kernel_time;
    bool is_unreadable, has_died;
};

/* Groups the ranks by their launches, and by how far their kernels' time is from the median. It
 * reorders `loads`, and returns -1 when memory runs out. */
int kt_group_by_load(struct kt_rank_groups *job, struct kt_rank_load *loads, size_t count);

#endif
