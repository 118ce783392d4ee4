#include "replay/tune/tuning.h"

#include <stdlib.h>

const char *kt_tune_outcome_name(unsigned outcome)
{
    if (outcome <= KT_VERDICT_UNCHECKED)
        return kt_verdict_name(outcome);
    return outcome == KT_TUNE_CANNOT_RUN ? "cannot_run" : "does_not_compile";
}

static int by_time(const void *a, const void *b, void *results)
{
    size_t i = *(const size_t *)a, j = *(const size_t *)b;
    double x = ((const struct kt_tune_result *)results)[i].measurement.microseconds;
    double y = ((const struct kt_tune_result *)results)[j].measurement.microseconds;
    return x == y ? kt_order(i, j) : (x > y) - (x < y);
}

size_t *kt_tuning_rank(const struct kt_tuning *tuning, size_t *count)
{
    size_t *ranked = calloc(tuning->results.count + 1, sizeof(*ranked));
    *count = 0;
    for (size_t i = 0; ranked && i < tuning->results.count; i++)
        if (kt_measurement_is_right(&tuning->results.items[i].measurement))
            ranked[(*count)++] = i;
    if (ranked)
        qsort_r(ranked, *count, sizeof(*ranked), by_time, tuning->results.items);
    return ranked;
}

bool kt_tuning_has_gain(const struct kt_tuning *tuning)
{
    const struct kt_contest *contest = &tuning->winner.contest;
    return tuning->has_winner && contest->time.upper < contest->recorded_time.lower;
}

void kt_tuning_free(struct kt_tuning *tuning)
{
    free(tuning->results.items);
    kt_strlist_free(&tuning->notes);
}
