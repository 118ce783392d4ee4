#include "tools/analysis/profile/rank_loads.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A smaller difference from the median, by ratio or by time, is the noise of healthy GPUs. */
#define NOTABLE_RATIO 1.25
#define NOTABLE_TIME (10 * KT_MILLISECOND)

static int by_time(const void *left, const void *right)
{
    const struct kt_rank_load *a = left, *b = right;
    return kt_order(a->kernel_time, b->kernel_time);
}

static bool stands_out(uint64_t time, uint64_t median)
{
    uint64_t low = kt_min(time, median), high = kt_max(time, median);
    return low && high - low > NOTABLE_TIME && (double)high > NOTABLE_RATIO * (double)low;
}

static int add(struct kt_rank_groups *job, const struct kt_rank_load *load, uint64_t median)
{
    char account[128];
    if (load->is_unreadable)
        return kt_rank_groups_add(job, load->process, 1, "its trace cannot be read");
    /* Live traces are read one after another, so their figures differ by themselves. */
    if (load->process->running)
        return kt_rank_groups_add(job, load->process, 0, "still running");
    /* A launcher kills the ranks of a failed job wherever each happens to be. */
    if (load->has_died)
        return kt_rank_groups_add(job, load->process, 1, "died before its end");
    bool is_notable = stands_out(load->kernel_time, median);
    int length = snprintf(account, sizeof(account), "%" PRIu64 " %s", load->launches,
                          kt_plural(load->launches, "launch", "launches"));
    if (is_notable && load->kernel_time < median / 10)
        snprintf(account + length, sizeof(account) - (size_t)length,
                 ", in under a tenth of the median time");
    else if (is_notable)
        snprintf(account + length, sizeof(account) - (size_t)length,
                 ", in %.1f times the median time", (double)load->kernel_time / (double)median);
    return kt_rank_groups_add(job, load->process, is_notable, account);
}

int kt_group_by_load(struct kt_rank_groups *job, struct kt_rank_load *loads, size_t count)
{
    if (count)
        qsort(loads, count, sizeof(*loads), by_time);
    for (size_t i = 0; i < count; i++)
        if (add(job, &loads[i], loads[count / 2].kernel_time) < 0)
            return -1;
    return kt_rank_groups_finish(job);
}
