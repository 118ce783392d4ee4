/* Sorts the ranks of a job into groups of which the same can be said, so that a report can lead
 * with the few that differ. */
#ifndef KT_RANK_GROUPS_H
#define KT_RANK_GROUPS_H

#include "common/read/run_view.h"

/* Of two ranks, neither differs from the rest. */
#define KT_FEWEST_RANKS 3

struct kt_rank {
    uint64_t number;
    const struct kt_process_view *process; /* NULL for a rank that left no trace */
    const char *account;
    unsigned gravity;
};

struct kt_rank_group {
    const struct kt_rank *items; /* in order of number; all have the same account */
    size_t count;
};

/* All zeros is a job with no ranks. */
struct kt_rank_groups {
    KT_ARRAY(struct kt_rank) ranks;
    struct kt_strlist accounts;
    /* The smallest comes first, and of equal ones the gravest. There is none if the job has fewer
     * than KT_FEWEST_RANKS. */
    KT_ARRAY(struct kt_rank_group) groups;
};

/* Returns -1 for a process with no rank, and for a further process of a rank, such as its child. */
int64_t kt_process_rank(const struct kt_process_view *process);
/* Gives the account of a process, in a few words. One that has no rank is passed over. This and
 * the next return -1 when memory runs out. */
int kt_rank_groups_add(struct kt_rank_groups *job, const struct kt_process_view *process,
                       unsigned gravity, const char *account);
/* Makes the groups. Numbers that are missing between the job's ranks become a group too. */
int kt_rank_groups_finish(struct kt_rank_groups *job);
void kt_rank_groups_free(struct kt_rank_groups *job);

#endif
