#include "tools/analysis/profile/steps.h"

#include <stdlib.h>

#define STEP_LIMIT 65536 /* in each process */

int kt_steps_add(struct kt_step_times *steps, const char *process, uint32_t step,
                 const struct kt_call *launch, bool counted)
{
    if (!step)
        return 0;
    struct kt_map_entry *index = kt_map_find(&steps->indexes, step, 0);
    /* Counted steps have a limit of their own, so that --step can reach a late one. */
    if (!index && steps->indexes.count >= STEP_LIMIT &&
        (!counted || steps->counted >= STEP_LIMIT)) {
        steps->is_cut |= counted;
        return 0;
    }
    if (!index) {
        struct kt_step_time *fresh = KT_PUSH(steps->list);
        if (!fresh || !(index = kt_map_put(&steps->indexes, step, 0)))
            return -1;
        *fresh = (struct kt_step_time){ .process = process, .step = step };
        index->number = steps->list.count;
    }
    struct kt_step_time *time = &steps->list.items[index->number - 1];
    steps->counted += counted && !time->count;
    time->count += counted;
    if (!kt_ran_on_gpu(launch))
        return 0;
    time->start = time->start ? kt_min(time->start, launch->gpu_start) : launch->gpu_start;
    time->end = kt_max(time->end, launch->gpu_end);
    if (counted) {
        time->timed++;
        time->total += launch->gpu_end - launch->gpu_start;
    }
    return 0;
}

static int by_step(const void *left, const void *right)
{
    return kt_order(((const struct kt_step_time *)left)->step,
                    ((const struct kt_step_time *)right)->step);
}

void kt_steps_end_process(struct kt_step_times *steps)
{
    struct kt_step_time *all = steps->list.items;
    size_t kept = steps->first, count = steps->list.count;
    if (count > kept)
        qsort(all + kept, count - kept, sizeof(*all), by_step);
    for (size_t i = kept; i < count; i++) {
        if (i + 1 < count && all[i + 1].step == all[i].step + 1 && all[i].start &&
            all[i + 1].start > all[i].start)
            all[i].end = all[i + 1].start;
        if (all[i].count)
            all[kept++] = all[i];
    }
    steps->first = steps->list.count = kept;
    steps->counted = 0;
    kt_map_clear(&steps->indexes);
}

/* Of two middle values it takes the lower, because a first step is often slow. */
static uint64_t median(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof(*values), kt_by_number);
    return values[(count - 1) / 2];
}

int kt_steps_finish(struct kt_step_times *steps)
{
    size_t count = steps->list.count;
    if (!count)
        return 0;
    uint64_t *values = calloc(3 * count, sizeof(*values));
    if (!values)
        return -1;
    uint64_t *counts = values, *totals = values + count, *spans = values + 2 * count;
    for (size_t i = 0; i < count; i++) {
        const struct kt_step_time *step = &steps->list.items[i];
        counts[i] = step->count;
        totals[i] = step->total;
        spans[i] = step->end - step->start;
    }
    steps->median_count = median(counts, count);
    steps->median_total = median(totals, count);
    steps->median_span = median(spans, count);
    free(values);
    return 0;
}

void kt_steps_free(struct kt_step_times *steps)
{
    free(steps->list.items);
    kt_map_clear(&steps->indexes);
}
