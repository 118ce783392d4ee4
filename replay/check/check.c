#include "replay/check/check.h"

#include "replay/check/race_proof.h"
#include "replay/check/suspects.h"
#include "replay/check/unwritten.h"
#include "replay/check/wording.h"

static bool wants_culprit(const struct kt_checker *c, const struct kt_suspect *s,
                          const struct kt_party *party)
{
    return s->standing <= KT_STANDING_PROVEN && party->operation != KT_NEVER &&
           party->culprit == KT_NO_CULPRIT && !(party->kind & KT_ACCESS_BOUNDED) &&
           !party->was_aimed_at && kt_checker_runs_kernel(c, party->operation);
}

static int aim_at(struct kt_checker *c, size_t operation, struct kt_error *err)
{
    struct kt_access_target targets[KT_TARGET_LIMIT];
    struct kt_party *parties[KT_TARGET_LIMIT];
    size_t count = 0;
    KT_EACH (s, c->suspects)
        for (struct kt_party *party = s->parties; party < s->parties + 2; party++)
            if (party->operation == operation && wants_culprit(c, s, party) &&
                count < KT_TARGET_LIMIT) {
                targets[count] =
                    (struct kt_access_target){ s->address, party->kind, KT_NO_CULPRIT };
                parties[count++] = party;
                party->was_aimed_at = true;
            }
    if ((count && kt_tracker_aim(c->tracker, operation, targets, count, err) < 0) ||
        kt_checker_run(c, operation, err) < 0)
        return -1;
    if (!count || kt_session_is_lost(c->session))
        return 0;
    if (kt_tracker_culprits(c->tracker, operation, targets, count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        parties[i]->culprit = targets[i].culprit;
    return 0;
}

static int find_culprits(struct kt_checker *c, struct kt_error *err)
{
    size_t end = 0;
    KT_EACH (s, c->suspects)
        for (const struct kt_party *party = s->parties; party < s->parties + 2; party++)
            end = wants_culprit(c, s, party) ? kt_max(end, party->operation + 1) : end;
    if (!end || kt_session_is_lost(c->session))
        return 0;
    if (kt_checker_restart(c, err) < 0)
        return -1;
    for (size_t i = 0; i < end && !kt_session_is_lost(c->session); i++)
        if (aim_at(c, i, err) < 0)
            return -1;
    return 0;
}

/* A proof may fault, after which nothing more can run. Each step's failure costs only its own
 * evidence. */
static void gather_evidence(struct kt_checker *c)
{
    int (*const steps[])(struct kt_checker *,
                         struct kt_error *) = { find_culprits, kt_race_proof_run,
                                                kt_unwritten_prove, find_culprits };
    for (size_t i = 0; i < (c->player ? KT_COUNT(steps) : 1) && !kt_session_is_lost(c->session);
         i++) {
        struct kt_error err;
        if (steps[i](c, &err) < 0 ||
            (!kt_session_is_lost(c->session) && kt_tracker_patch(c->tracker, false, &err) < 0))
            kt_checker_note(c, &steps[i], KT_NEVER, "some suspects could not be replayed: %s",
                            err.message);
    }
}

static void note_gaps(struct kt_checker *c)
{
    static const char no_lifetimes[] =
        "it was not recorded with --check, so it has no reads of unwritten memory to show, and of "
        "a framework's blocks only those of each launch's tensors";
    KT_EACH (gap, c->capture->gaps)
        if (kt_starts_with(gap->text, KT_GAP_TEXT_PARTIAL))
            kt_checker_set_incomplete(c, "%s", gap->text + strlen(KT_GAP_TEXT_PARTIAL));
        else if (gap->kind != KT_GAP_OUTPUTS)
            kt_checker_note(c, gap, KT_NEVER, "%s", gap->text);
    if (!c->player || c->capture->lifetimes.count || c->checks == KT_CHECK_RACES)
        return;
    if (c->checks == KT_CHECK_INIT) {
        kt_checker_set_incomplete(c, no_lifetimes);
        return;
    }
    kt_checker_note(c, no_lifetimes, KT_NEVER, no_lifetimes);
    c->result->summary.checks &= ~(unsigned)KT_CHECK_INIT;
}

int kt_check_run(struct kt_session *session, const struct kt_capture *capture,
                 struct kt_player *player, const struct kt_check_query *query,
                 struct kt_check_result *result, struct kt_check_retry *retry, struct kt_error *err)
{
    struct kt_checker c = { .session = session,
                            .player = player,
                            .capture = capture,
                            .checks = query->checks & (player ? KT_CHECK_ALL : KT_CHECK_BOUNDS),
                            .focus = query->focus,
                            .end = query->end ? query->end : kt_capture_operation_count(capture),
                            .failed = KT_NEVER,
                            .timeout = query->timeout,
                            .ahead.is_allowed = player && !query->is_in_lockstep,
                            .owners.capture = capture,
                            .result = result };
    result->summary.checks = c.checks;
    if (!c.checks)
        return kt_fail(err, "a capture of one launch has only its bounds to check; races and init "
                            "need a recording");
    note_gaps(&c);
    int status =
        kt_tracker_open(session, capture, &c.tracker, err) < 0 ? -1 : kt_suspects_find(&c, err);
    retry->in_lockstep = status < 0 && c.ahead.is_ahead;
    if (status == 0 && c.failed != KT_NEVER && c.suspects.count &&
        c.suspects.items[0].parties[1].operation < c.failed)
        retry->end = c.failed;
    if (status == 0) {
        gather_evidence(&c);
        status = kt_wording_write(&c, err);
    }
    kt_checker_free(&c);
    return status;
}

int kt_check_add_failure(struct kt_check_result *result, const struct kt_check_result *failed,
                         struct kt_error *err)
{
    result->summary = failed->summary;
    KT_EACH (finding, failed->findings) {
        const struct kt_check_side *sides = &failed->sides.items[finding->first_side];
        const struct kt_check_side *last = &sides[finding->side_count - 1];
        struct kt_check_finding copy = *finding;
        copy.first_side = (uint32_t)result->sides.count;
        if (last->operation == KT_OPERATION_LAUNCH &&
            last->launch == failed->summary.faulted_launch &&
            (!kt_array_append(&result->sides, sizeof(*sides), sides, finding->side_count) ||
             !kt_array_append(&result->findings, sizeof(copy), &copy, 1)))
            return kt_no_memory(err);
    }
    return 0;
}
