#include "replay/engine/spread.h"

#include <stdlib.h>

#define RUNS 12
/* Elements that differ are compared one by one, which is slow. Once this many bytes have differed,
 * LEAST_RUNS are enough. */
#define BYTES_WORTH_COMPARING KT_GIB
#define LEAST_RUNS 2
#define FAR_BEYOND 100 /* an error this many times the kernel's own is no accident */

/* A tolerance of zero accepts no other value, but has the largest error measured. */
static struct kt_compare_options without_tolerance(const struct kt_compare_options *given)
{
    struct kt_compare_options exact = *given;
    exact.tolerant = true;
    exact.rtol = exact.atol = 0;
    exact.observed = false;
    return exact;
}

static int is_right(struct kt_session *session, const struct kt_compare_options *given,
                    const struct kt_comparison *exact, bool *right, struct kt_error *err)
{
    struct kt_compare_options allowed = *given;
    struct kt_comparison comparison;
    allowed.observed = false;
    if (!given->tolerant || !exact->differing_bytes) {
        *right = !exact->differing_bytes && (given->tolerant || !exact->close_elements);
        return 0;
    }
    if (kt_session_compare(session, &allowed, &comparison, err) < 0)
        return -1;
    *right = !comparison.differing_bytes;
    return 0;
}

static void note_run(struct kt_spread *s, const struct kt_comparison *run)
{
    for (size_t i = 0; i < kt_comparison_shown(run); i++)
        s->varying_regions[run->differences[i].region] = true;
    if (run->largest_error > s->worst.largest_error ||
        (run->largest_error == s->worst.largest_error &&
         run->differing_bytes > s->worst.differing_bytes))
        s->worst = *run;
}

int kt_spread_measure(struct kt_spread *s, struct kt_session *session, uint64_t timeout,
                      const struct kt_compare_options *compare, struct kt_error *err)
{
    const struct kt_replay *replay = kt_session_replay(session);
    struct kt_code recorded = kt_replay_recorded_code(replay, 0);
    struct kt_compare_options exact = without_tolerance(compare);
    uint64_t differing_bytes = 0;
    *s = (struct kt_spread){ .varying_regions = calloc(replay->region_count + 1, sizeof(bool)) };
    if (!s->varying_regions)
        return kt_no_memory(err);
    while (s->runs < (differing_bytes < BYTES_WORTH_COMPARING ? RUNS : LEAST_RUNS)) {
        struct kt_attempt attempt;
        bool right;
        enum kt_attempt_status status =
            kt_attempt(session, &recorded, timeout, &exact, &attempt, err);
        if (status != KT_ATTEMPT_RAN)
            return status == KT_ATTEMPT_FAILED || s->loads ? -1 : 0;
        s->loads = true;
        s->runs++;
        if ((s->error = attempt.run.error))
            return 0;
        if (kt_outputs_add(&s->outputs, attempt.memory.fingerprint, err) < 0 ||
            is_right(session, compare, &attempt.memory, &right, err) < 0)
            return -1;
        if (right)
            s->right++;
        note_run(s, &attempt.memory);
        differing_bytes += attempt.memory.differing_bytes;
    }
    return 0;
}

int kt_spread_is_exceeded(const struct kt_spread *s, struct kt_session *session,
                          const struct kt_code *code, uint64_t timeout,
                          const struct kt_compare_options *compare, bool *exceeded,
                          struct kt_error *err)
{
    /* What the user's tolerance allows is never held against the code. */
    struct kt_compare_options allowed = compare->tolerant ? *compare : without_tolerance(compare);
    struct kt_attempt attempt;
    bool wrote = false;
    allowed.observed = false;
    if (kt_attempt(session, code, timeout, &allowed, &attempt, err) != KT_ATTEMPT_RAN ||
        (!attempt.run.error && kt_session_wrote_output(session, &wrote, err) < 0))
        return -1;
    const struct kt_comparison *tested = &attempt.memory;
    *exceeded =
        attempt.run.error || (!wrote && kt_replay_changed_memory(kt_session_replay(session))) ||
        (s->worst.largest.bytes && tested->largest_excess > FAR_BEYOND * s->worst.largest_error);
    /* With too many regions to list, it is not known which of them vary. */
    if (s->worst.differing_regions >= KT_DIFFERENCES_KEPT)
        return 0;
    for (size_t i = 0; i < kt_comparison_shown(tested); i++)
        if (!s->varying_regions[tested->differences[i].region])
            *exceeded = true;
    return 0;
}

void kt_spread_free(struct kt_spread *s)
{
    free(s->outputs.items);
    free(s->varying_regions);
}
