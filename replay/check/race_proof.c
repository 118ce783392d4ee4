#include "replay/check/race_proof.h"

#include <stdlib.h>

#include "replay/check/happens_before.h"
#include "replay/check/trials.h"

#define WINDOW_LIMIT 50000 /* operations from one side to the other */
#define ATTEMPT_LIMIT 96

struct attempt {
    uint64_t earlier; /* by which these are sorted */
    struct kt_suspect *suspect;
    size_t number;
};

struct proof {
    struct kt_checker *checker;
    struct kt_trials trials;
    struct kt_race_instance race;
    bool *is_delayed; /* for each operation from the earlier one on */
    struct kt_trial_outcome recorded[2], swapped[2];
    unsigned char overwrite;
};

static int find_delayed(struct proof *p, struct kt_error *err)
{
    const struct kt_operation_row *rows = p->checker->capture->operations.items;
    struct kt_happens_before order = { 0 };
    uint32_t timeline = 0;
    int status = 0;
    for (size_t i = 0; status == 0 && i < p->race.later; i++) {
        status = kt_happens_before_follow(&order, &rows[i], i, err);
        if (i == p->race.earlier)
            timeline = order.timeline;
        if (status == 0 && i >= p->race.earlier)
            p->is_delayed[i - p->race.earlier] =
                kt_happens_before_latest(&order, timeline, p->race.earlier);
    }
    p->is_delayed[p->race.later - p->race.earlier] = false;
    kt_happens_before_free(&order);
    return status;
}

static bool is_overwrite(const struct proof *p, size_t operation)
{
    return kt_operation_is_event(p->checker->capture->operations.items[operation].kind) &&
           (operation == p->race.earlier || operation == p->race.later);
}

static int run_one(struct proof *p, size_t operation, struct kt_error *err)
{
    struct kt_access bytes = { .start = p->race.address, .end = p->race.end };
    struct kt_player *player = p->trials.player;
    if (player->error)
        return 0;
    if (is_overwrite(p, operation))
        return kt_trials_fill(&p->trials, &(struct kt_footprint){ .items = &bytes, .count = 1 },
                              p->overwrite, err);
    return kt_player_enter(player, operation, err) < 0 ? -1 : kt_player_run(player, operation, err);
}

static int run_order(struct proof *p, bool swaps, struct kt_trial_outcome *outcome,
                     struct kt_error *err)
{
    if (p->trials.player->error)
        return 0;
    if (kt_trials_restore(&p->trials, err) < 0)
        return -1;
    kt_trials_begin(&p->trials, outcome);
    for (int late = 0; late < 2; late++)
        for (size_t i = p->race.earlier; i <= p->race.later; i++)
            if ((swaps && p->is_delayed[i - p->race.earlier]) == late && run_one(p, i, err) < 0)
                return -1;
    return kt_trials_end(&p->trials, outcome, err);
}

static int compare_orders(struct proof *p, enum kt_evidence *evidence, struct kt_error *err)
{
    const struct kt_player *player = p->trials.player;
    for (int round = 0; round < 2; round++) {
        if (run_order(p, false, &p->recorded[round], err) < 0 || kt_player_check(player, err) < 0 ||
            run_order(p, true, &p->swapped[round], err) < 0)
            return -1;
        *evidence = player->error ? KT_EVIDENCE_FAULTS : KT_EVIDENCE_SAME;
        if (player->error || kt_trial_outcomes_equal(&p->recorded[round], &p->swapped[round]))
            return 0;
    }
    *evidence =
        kt_trial_outcomes_split(p->recorded, p->swapped) ? KT_EVIDENCE_DIFFERS : KT_EVIDENCE_VARIES;
    return 0;
}

/* Zeros come first, because they are harmless as indexes. */
static int try(struct proof *p, const struct attempt *attempt, struct kt_error *err)
{
    struct kt_suspect *s = attempt->suspect;
    p->race = s->tries[attempt->number];
    p->overwrite = 0;
    if (find_delayed(p, err) < 0 || kt_trials_save(&p->trials, err) < 0 ||
        compare_orders(p, &s->evidence, err) < 0)
        return -1;
    p->overwrite = 0xff;
    if (s->evidence == KT_EVIDENCE_SAME &&
        (is_overwrite(p, p->race.earlier) || is_overwrite(p, p->race.later)) &&
        compare_orders(p, &s->evidence, err) < 0)
        return -1;
    if (s->evidence == KT_EVIDENCE_DIFFERS || s->evidence == KT_EVIDENCE_FAULTS) {
        s->standing = KT_STANDING_PROVEN;
        s->proof = attempt->number;
    }
    return p->trials.player->error ? 0 : kt_trials_restore(&p->trials, err);
}

static int by_start(const void *a, const void *b)
{
    return kt_order(((const struct attempt *)a)->earlier, ((const struct attempt *)b)->earlier);
}

/* Every race gets its first try before any gets a second. */
static size_t list_attempts(struct kt_checker *c, struct attempt attempts[ATTEMPT_LIMIT])
{
    size_t count = 0;
    for (size_t number = 0; number < KT_TRY_LIMIT; number++)
        KT_EACH (s, c->suspects) {
            const struct kt_race_instance *race = &s->tries[number];
            if (s->bug == KT_BUG_RACE && s->standing != KT_STANDING_CLEARED && number < s->count &&
                race->later - race->earlier < WINDOW_LIMIT && count < ATTEMPT_LIMIT)
                attempts[count++] = (struct attempt){ race->earlier, s, number };
        }
    qsort(attempts, count, sizeof(*attempts), by_start);
    return count;
}

int kt_race_proof_run(struct kt_checker *c, struct kt_error *err)
{
    struct attempt attempts[ATTEMPT_LIMIT];
    size_t count = list_attempts(c, attempts), position = 0;
    if (!count)
        return 0;
    struct proof p = { .checker = c,
                       .trials.player = c->player,
                       .is_delayed = calloc(WINDOW_LIMIT, sizeof(bool)) };
    int status = p.is_delayed ? kt_player_rewind(c->player, err) : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < count && !c->player->error; i++) {
        if (attempts[i].suspect->standing == KT_STANDING_PROVEN)
            continue;
        if (kt_player_play(c->player, position, attempts[i].earlier, err) < 0 ||
            kt_player_check(c->player, err) < 0 || try(&p, &attempts[i], err) < 0)
            status = -1;
        position = attempts[i].earlier;
    }
    kt_trial_outcomes_free(p.recorded, KT_COUNT(p.recorded));
    kt_trial_outcomes_free(p.swapped, KT_COUNT(p.swapped));
    kt_trials_free(&p.trials);
    free(p.is_delayed);
    return status;
}
