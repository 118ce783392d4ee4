#include "replay/engine/judge.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/driver.h"
#include "replay/engine/spread.h"

#define CANDIDATE_LIMIT 8         /* kernels of one signature that are tried in turn */
#define RUNS_AFTER_A_DIFFERENCE 3 /* of the tested code, to see whether it varies */
#define TIMINGS 3                 /* all of which must be too slow for KT_CAUSE_SLOWER */
#define TIMER_RESOLUTION 0.25     /* microseconds */
#define DIFFERS "the replay did not write what the application's launch wrote"
#define STALE_SHARED                                                                               \
    "shared memory that another kernel left may be the cause, since a capture cannot hold it; "    \
    "check that the kernel writes all the shared memory that it reads"

struct judge {
    struct kt_session *session;
    const struct kt_replay *replay;
    const struct kt_judge_options *options;
    const struct kt_code_finder *finder;
    uint64_t timeout;
    struct kt_code recorded, tested;
    bool altered;             /* the tested code or its shape is not the recorded one */
    bool has_other_signature; /* of the first candidate */
    bool uses_shared_memory;
    const char *lost_variable; /* which the application had set, and the tested code lacks */
    char excuse[400];          /* why going wrong would prove nothing; empty if it would */
    struct kt_outputs outputs; /* of the tested code */
    struct kt_report *report;
};

uint64_t kt_judge_timeout(const struct kt_judge_options *options)
{
    if (options->timeout)
        return options->timeout;
    return options->once ? KT_NO_TIMEOUT : KT_DEFAULT_TIMEOUT;
}

static bool is_edited(const struct kt_replay *replay)
{
    return replay->source.is_edited && replay->source.is_edited(replay->source.context);
}

static const char *error_name(int32_t error)
{
    return kt_driver_error_name((CUresult)error);
}

static enum kt_attempt_status try_tested(struct judge *j, struct kt_attempt *attempt,
                                         struct kt_error *err)
{
    return kt_attempt(j->session, &j->tested, j->timeout, &j->options->compare, attempt, err);
}

/* Runs the recorded code once. Returns false if this GPU cannot run it at all. */
static bool try_recorded(struct kt_session *session, uint64_t timeout, int32_t *error)
{
    struct kt_code recorded = kt_replay_recorded_code(kt_session_replay(session), 0);
    struct kt_attempt attempt;
    if (kt_attempt(session, &recorded, timeout, &(struct kt_compare_options){ .first_only = true },
                   &attempt, &(struct kt_error){ 0 }) != KT_ATTEMPT_RAN)
        return false;
    *error = attempt.run.error;
    return true;
}

/* Takes the first candidate that is right or that faults, or else the first that fits. */
static enum kt_attempt_status try_candidates(struct judge *j, struct kt_attempt *attempt,
                                             struct kt_error *err)
{
    const struct kt_code wanted = j->tested;
    size_t first_fitting = CANDIDATE_LIMIT, count = 0;
    for (; count < CANDIDATE_LIMIT; count++) {
        struct kt_error why;
        j->tested = wanted;
        enum kt_lookup lookup = j->finder->find(j->finder->context, count, &j->tested, &why);
        enum kt_attempt_status status = KT_ATTEMPT_FAILED;
        if (lookup == KT_LOOKUP_FOUND)
            status = try_tested(j, attempt, &why);
        else if (lookup != KT_LOOKUP_FAILED)
            status = KT_ATTEMPT_DOES_NOT_FIT;
        if (count == 0)
            j->has_other_signature =
                lookup == KT_LOOKUP_OTHER_SIGNATURE ||
                (lookup == KT_LOOKUP_FOUND && kt_session_has_other_parameters(j->session));
        if (status != KT_ATTEMPT_RAN && (status != KT_ATTEMPT_DOES_NOT_FIT || count == 0))
            *err = why;
        if (lookup == KT_LOOKUP_ABSENT || lookup == KT_LOOKUP_OTHER_SIGNATURE)
            break;
        if (status == KT_ATTEMPT_DOES_NOT_FIT)
            continue;
        if (status != KT_ATTEMPT_RAN || !attempt->memory.differing_bytes || j->options->once)
            return status;
        first_fitting = kt_min(first_fitting, count);
    }
    if (first_fitting == CANDIDATE_LIMIT)
        return KT_ATTEMPT_DOES_NOT_FIT;
    j->tested = wanted;
    if (j->finder->find(j->finder->context, first_fitting, &j->tested, err) != KT_LOOKUP_FOUND)
        return KT_ATTEMPT_FAILED;
    /* The last candidate that was tried is still loaded, and `attempt` is its own. */
    return first_fitting + 1 == count ? KT_ATTEMPT_RAN : try_tested(j, attempt, err);
}

static bool is_worse(const struct kt_attempt *attempt, const struct kt_comparison *than)
{
    const struct kt_comparison *memory = &attempt->memory;
    if (attempt->run.error)
        return true;
    if (!memory->differing_bytes != !than->differing_bytes)
        return memory->differing_bytes > 0;
    if (memory->largest_error != than->largest_error)
        return memory->largest_error > than->largest_error;
    return memory->differing_bytes + memory->close_elements >
           than->differing_bytes + than->close_elements;
}

/* Counts a run of the tested code. The report describes the worst of them. */
static int count_run(struct judge *j, const struct kt_attempt *attempt, struct kt_error *err)
{
    struct kt_report *report = j->report;
    if (!report->runs++ || is_worse(attempt, &report->memory)) {
        report->error = attempt->run.error;
        report->patches = attempt->run.patches;
        report->moved_regions = attempt->run.moved_regions;
        report->memory = attempt->memory;
    }
    return attempt->run.error ? 0 : kt_outputs_add(&j->outputs, attempt->memory.fingerprint, err);
}

/* When the recorded code is what is tested, its spread takes the place of further runs, unless the
 * user has chosen their number. */
static bool measures_spread(const struct judge *j)
{
    return !j->options->once && (j->altered || !j->options->repeat);
}

static uint64_t runs_wanted(const struct judge *j)
{
    uint64_t asked = kt_max(j->options->repeat, 1);
    if (!j->report->memory.differing_bytes || j->options->once ||
        (!j->altered && measures_spread(j)))
        return asked;
    return kt_max(asked, RUNS_AFTER_A_DIFFERENCE);
}

static int run_again(struct judge *j, struct kt_error *err)
{
    while (!j->report->error && j->report->runs < runs_wanted(j)) {
        struct kt_attempt attempt;
        if (try_tested(j, &attempt, err) != KT_ATTEMPT_RAN || count_run(j, &attempt, err) < 0)
            return -1;
    }
    j->report->distinct_outputs = kt_outputs_distinct(&j->outputs);
    return 0;
}

/* With the tested code loaded. */
static void find_excuse(struct judge *j)
{
    j->uses_shared_memory = kt_session_uses_shared_memory(j->session);
    j->lost_variable = kt_session_lost_variable(j->session);
    if (j->lost_variable)
        snprintf(j->excuse, sizeof(j->excuse),
                 "the code has no variable '%.150s', which the application had set",
                 j->lost_variable);
    else if (j->replay->inconclusive_reason)
        snprintf(j->excuse, sizeof(j->excuse), "%s", j->replay->inconclusive_reason);
    else if (j->report->moved_regions && !j->finder)
        snprintf(j->excuse, sizeof(j->excuse),
                 "buffers were moved, and data can look like a pointer");
}

static void judge_hang(struct judge *j)
{
    struct kt_report *report = j->report;
    const char *reason = "the kernel had not ended when the wait ran out";
    if (j->replay->no_output) {
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED, "%s", reason);
    } else if (!j->altered) {
        /* The wait may be too short, or the kernel may have waited for the host. A suite still
         * fails the case, since what it tests then is the driver and the GPU. */
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_HANG, "%s", reason);
    } else if (j->lost_variable) {
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED, "%s, but %s", reason,
                           j->excuse);
    } else {
        kt_report_conclude(report, KT_VERDICT_HANG, KT_CAUSE_HANG,
                           "%s, and the application's launch had", reason);
        report->needs_recorded_run = !j->options->once;
    }
}

static void judge_fault(struct judge *j)
{
    struct kt_report *report = j->report;
    const char *name = error_name(report->error);
    const char *excuse = j->excuse[0] ? j->excuse : j->replay->fault_excuse;
    if (report->error == j->replay->error) {
        /* The replay is faithful, so a suite has nothing to hold against it. */
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_NONE, "%s, as in the application",
                           name);
    } else if (j->replay->error) {
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_FAULT,
                           "%s, where the application had %s", name, error_name(j->replay->error));
    } else if (j->replay->no_output) {
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_FAULT, "%s", name);
    } else if (excuse) {
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "only the replay fails, with %s, but %s", name, excuse);
        /* What the capture lacks excuses no fault that the recorded code does not have. */
        report->needs_recorded_run = j->altered && !j->lost_variable && !j->options->once;
    } else {
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_FAULT,
                           "%s, which the application did not have%s", name,
                           j->altered ? ""
                                      : "; the kernel may use memory that no pointer led to "
                                        "(capture with --memory all)");
    }
}

static void judge_error(struct judge *j)
{
    if (j->report->error == CUDA_ERROR_NOT_READY)
        judge_hang(j);
    else
        judge_fault(j);
}

void kt_judge_recorded_code(struct kt_session *session, const struct kt_judge_options *options,
                            struct kt_report *report)
{
    const struct kt_replay *replay = kt_session_replay(session);
    const char *excuse =
        replay->inconclusive_reason ? replay->inconclusive_reason : replay->fault_excuse;
    bool hung = report->error == CUDA_ERROR_NOT_READY;
    int32_t error;
    report->needs_recorded_run = false;
    if (!try_recorded(session, kt_judge_timeout(options), &error))
        return;
    if (!error && hung)
        kt_report_conclude(report, KT_VERDICT_HANG, KT_CAUSE_HANG,
                           "the kernel had not ended when the wait ran out, and the recorded code "
                           "ends within it");
    else if (!error)
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_FAULT,
                           "%s, which the application did not have", error_name(report->error));
    else if (error == CUDA_ERROR_NOT_READY)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the new code %s, but the recorded code had not ended when the wait ran "
                           "out; a longer --wait may tell",
                           hung ? "outlasts the wait" : "faults");
    else
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the new code %s, but the recorded code fails here, with %s%s%s",
                           hung ? "outlasts the wait" : "faults", error_name(error),
                           excuse ? ": " : "", excuse ? excuse : "");
}

/* `worst` is the run that lay furthest from the application's launch. */
static void conclude_varies(struct judge *j, uint64_t distinct, uint64_t runs, const char *of_what,
                            const struct kt_comparison *worst)
{
    struct kt_report *report = j->report;
    char extent[64];
    if (worst->largest.bytes && isfinite(worst->largest_error) && worst->largest_error > 0)
        snprintf(extent, sizeof(extent), "off by up to %.3g", worst->largest_error);
    else
        snprintf(extent, sizeof(extent), "off in up to %" PRIu64 " bytes", worst->differing_bytes);
    kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_VARIES,
                       "the kernel varies by itself: %" PRIu64 " outputs in %" PRIu64
                       " replays%s, %s",
                       distinct, runs, of_what, extent);
    report->largest_is_recorded = j->altered && worst != &report->memory;
    report->memory.largest = worst->largest;
    report->memory.largest_error = worst->largest_error;
    if (!j->options->repeat) {
        report->runs = runs;
        report->distinct_outputs = distinct;
    }
}

/* For a difference about which the recorded code has told nothing. */
static void conclude_from_own_runs(struct judge *j)
{
    struct kt_report *report = j->report;
    if (report->distinct_outputs > 1)
        conclude_varies(j, report->distinct_outputs, report->runs,
                        j->altered ? " of the new code" : "", &report->memory);
    else if (j->excuse[0])
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the replay differs, but %s", j->excuse);
    else if (!j->altered && j->uses_shared_memory && !is_edited(j->replay))
        kt_report_conclude(report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS, DIFFERS "; " STALE_SHARED);
    else
        kt_report_conclude(report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS, DIFFERS);
}

/* The recorded code is what is tested, so the runs of its spread are runs of the tested code. */
static int judge_recorded_difference(struct judge *j, struct kt_spread *spread,
                                     struct kt_error *err)
{
    struct kt_report *report = j->report;
    if (kt_outputs_add(&spread->outputs, report->memory.fingerprint, err) < 0)
        return -1;
    report->runs += spread->runs;
    report->distinct_outputs = kt_outputs_distinct(&spread->outputs);
    report->error = spread->error;
    if (report->error)
        judge_error(j);
    else if (report->distinct_outputs > 1)
        conclude_varies(j, report->distinct_outputs, report->runs, "",
                        spread->worst.differing_bytes ? &spread->worst : &report->memory);
    else
        conclude_from_own_runs(j);
    return 0;
}

static void blame_new_code(struct judge *j, struct kt_spread *spread)
{
    struct kt_report *report = j->report;
    const struct kt_comparison *memory = &report->memory;
    if (memory->unwritten_outside == memory->differing_bytes)
        kt_report_conclude(
            report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS,
            "its tensors %s, and %" PRIu64
            " %s outside them %s no longer written, as when a stray store has been mended",
            memory->close_elements ? "are within the tolerance" : "are the same",
            memory->differing_bytes, kt_plural(memory->differing_bytes, "byte", "bytes"),
            kt_plural(memory->differing_bytes, "is", "are"));
    else if (spread->right < spread->runs)
        kt_report_conclude(report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS, DIFFERS "%s",
                           kt_outputs_distinct(&spread->outputs) > 1
                               ? ", by more than the recorded code varies"
                               : "");
    else if (report->distinct_outputs > 1 && kt_outputs_distinct(&spread->outputs) == 1)
        kt_report_conclude(report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS,
                           DIFFERS "; the new code varies (%" PRIu64 " outputs in %" PRIu64
                                   " runs) and the recorded code does not, so look for a race",
                           report->distinct_outputs, report->runs);
    else
        kt_report_conclude(report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS, DIFFERS);
}

static int judge_new_difference(struct judge *j, struct kt_spread *spread, struct kt_error *err)
{
    struct kt_report *report = j->report;
    uint64_t distinct = kt_outputs_distinct(&spread->outputs);
    /* Once the recorded code has been right every time, what the capture lacks does not matter. */
    bool to_blame = spread->loads && spread->right == spread->runs;
    if (spread->loads && !spread->error && !to_blame &&
        kt_spread_is_exceeded(spread, j->session, &j->tested, j->timeout, &j->options->compare,
                              &to_blame, err) < 0)
        return -1;
    if (to_blame && !j->lost_variable)
        blame_new_code(j, spread);
    else if (distinct > 1 && !spread->error)
        conclude_varies(j, distinct, spread->runs, " of the recorded code", &spread->worst);
    else if (!spread->loads || j->lost_variable || is_edited(j->replay))
        conclude_from_own_runs(j);
    else if (spread->error)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the replay differs, and the recorded code fails with %s",
                           error_name(spread->error));
    else if (j->excuse[0] || j->uses_shared_memory)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the replay differs, but so does the recorded code: %s",
                           j->excuse[0] ? j->excuse : STALE_SHARED);
    else
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the replay differs, but so does the recorded code");
    return 0;
}

static int judge_difference(struct judge *j, struct kt_error *err)
{
    struct kt_spread spread;
    if (!measures_spread(j)) {
        conclude_from_own_runs(j);
        return 0;
    }
    int status = kt_spread_measure(&spread, j->session, j->timeout, &j->options->compare, err);
    if (status == 0)
        status = j->altered ? judge_new_difference(j, &spread, err)
                            : judge_recorded_difference(j, &spread, err);
    kt_spread_free(&spread);
    return status;
}

static int judge_runs(struct judge *j, struct kt_error *err)
{
    struct kt_report *report = j->report;
    bool tests_something = j->options->is_known_to_write || kt_replay_changed_memory(j->replay);
    find_excuse(j);
    if (report->error)
        judge_error(j);
    else if (j->replay->no_output)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "the kernel ran, but %s", j->replay->no_output);
    else if (report->memory.differing_bytes)
        return judge_difference(j, err);
    else if (j->replay->sets_conditions && j->altered)
        kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "its memory matches, but the conditions that it sets in its graph are "
                           "not compared");
    else if (report->memory.close_elements)
        kt_report_conclude(report, KT_VERDICT_CLOSE,
                           tests_something ? KT_CAUSE_NONE : KT_CAUSE_CHANGED_NOTHING,
                           "every element is within the tolerance");
    else if (!tests_something)
        kt_report_conclude(report, KT_VERDICT_SAME, KT_CAUSE_CHANGED_NOTHING,
                           "the launch changed nothing, so this proves little");
    else
        kt_report_conclude(report, KT_VERDICT_SAME, KT_CAUSE_NONE, "%s", "");
    return 0;
}

/* The recorded code can be timed only if it runs on this GPU, and runs to its end. */
static bool has_peer(const struct judge *j)
{
    return j->altered && !j->replay->no_output &&
           kt_session_capability(j->session) == j->replay->compute_capability;
}

static int time_once(struct judge *j, struct kt_error *err)
{
    struct kt_report *report = j->report;
    struct kt_time_request request = { .code = &j->tested,
                                       .peer = has_peer(j) && !j->options->screens ? &j->recorded
                                                                                   : NULL,
                                       .is_brief = j->options->screens,
                                       .give_up_above = j->options->give_up_above,
                                       .warm = j->options->warm,
                                       .timeout = j->timeout };
    struct kt_time_result result;
    if (kt_session_time(j->session, &request, &result, err) < 0)
        return -1;
    if (result.error && !j->altered)
        return kt_driver_check((CUresult)result.error, "a timed launch", err);
    report->time = result.code;
    report->recorded_time = result.peer;
    report->error = result.error;
    if (result.error == CUDA_ERROR_NOT_READY)
        kt_report_conclude(report, KT_VERDICT_HANG, KT_CAUSE_HANG,
                           "it ended once, but a timed launch had not when the wait ran out");
    else if (result.error)
        kt_report_conclude(report, KT_VERDICT_FAULT, KT_CAUSE_FAULT,
                           "it ran once, but a timed launch failed with %s",
                           error_name(result.error));
    return 0;
}

static bool is_slower(const struct judge *j)
{
    const struct kt_timing *tested = &j->report->time, *recorded = &j->report->recorded_time;
    return tested->median > (1 + j->options->max_slowdown) * recorded->median &&
           tested->lower > recorded->upper + TIMER_RESOLUTION;
}

static int judge_speed(struct judge *j, struct kt_error *err)
{
    struct kt_report *report = j->report;
    if (!has_peer(j)) {
        kt_report_conclude(report, report->verdict, KT_CAUSE_UNCHECKED,
                           "it is right, but the recorded code cannot be timed on this GPU");
        return 0;
    }
    for (int i = 0; i < TIMINGS; i++) {
        if (time_once(j, err) < 0)
            return -1;
        if (report->error || !is_slower(j))
            return 0;
    }
    kt_report_conclude(report, report->verdict, KT_CAUSE_SLOWER,
                       "it is right, but takes %.0f%% longer than the recorded code",
                       100 * (report->time.median / report->recorded_time.median - 1));
    return 0;
}

/* The GPU refuses new code when, for instance, it needs too many registers for the block. A shape
 * that the user gave may be the reason instead, and then the refusal stays an error, except in a
 * suite, where it must not pass for a skipped case. */
static int judge_refusal(struct judge *j, const struct kt_error *refusal)
{
    int32_t error;
    if (!(j->options->has_shape ? j->options->blames_shape : j->finder != NULL) ||
        j->options->once || !try_recorded(j->session, j->timeout, &error) || error)
        return -1;
    kt_report_conclude(j->report, KT_VERDICT_FAULT, KT_CAUSE_FAULT,
                       "the recorded code runs, but not the new: %s", refusal->message);
    return 0;
}

static int judge(struct judge *j, struct kt_error *err)
{
    struct kt_attempt first;
    enum kt_attempt_status status =
        j->finder ? try_candidates(j, &first, err) : try_tested(j, &first, err);
    if (status == KT_ATTEMPT_REFUSED)
        return judge_refusal(j, err);
    if (status == KT_ATTEMPT_DOES_NOT_FIT && j->finder)
        j->report->cause = j->has_other_signature ? KT_CAUSE_SIGNATURE : KT_CAUSE_NOT_IN_BUILD;
    if (status != KT_ATTEMPT_RAN || count_run(j, &first, err) < 0 || run_again(j, err) < 0 ||
        judge_runs(j, err) < 0)
        return -1;
    if (j->report->error || kt_session_is_lost(j->session))
        return 0;
    if (j->options->limits_slowdown && j->report->cause == KT_CAUSE_NONE)
        return judge_speed(j, err);
    return j->options->time ? time_once(j, err) : 0;
}

static void place_difference(const struct kt_replay *replay, const struct kt_difference *d,
                             struct kt_tensor_place *place)
{
    const struct kt_region *region = &replay->regions[d->region];
    uint64_t address = region->address + d->offset;
    if (!(region->flags & KT_REGION_ARRAY))
        kt_tensor_place(replay->tensors, replay->tensor_count, address, address + 1,
                        region->address, region->address + region->size, place);
}

static void name_regions(const struct kt_replay *replay, struct kt_report *report)
{
    if (report->memory.largest.bytes)
        place_difference(replay, &report->memory.largest, &report->largest_place);
    for (size_t i = 0; i < kt_comparison_shown(&report->memory); i++) {
        const struct kt_region *region = &replay->regions[report->memory.differences[i].region];
        const char *name = region->label ? region->label : region->variable;
        snprintf(report->region_names[i], sizeof(report->region_names[i]), "%s", name ? name : "");
        place_difference(replay, &report->memory.differences[i], &report->places[i]);
    }
}

int kt_judge(struct kt_session *session, const struct kt_judge_options *options,
             const struct kt_code_finder *finder, struct kt_report *report, struct kt_error *err)
{
    const struct kt_replay *replay = kt_session_replay(session);
    struct judge j = { .session = session,
                       .replay = replay,
                       .options = options,
                       .finder = finder,
                       .timeout = kt_judge_timeout(options),
                       .recorded = kt_replay_recorded_code(replay, options->operation),
                       .altered = finder || options->has_shape,
                       .report = report };
    j.tested = j.recorded;
    if (options->has_shape)
        j.tested.shape = options->shape;
    *report = (struct kt_report){ .verdict = KT_VERDICT_UNCHECKED,
                                  .cause = KT_CAUSE_UNCHECKED,
                                  .tolerant = options->compare.tolerant,
                                  .repeated = options->repeat > 0,
                                  .warm = options->warm,
                                  .knows_tensors = replay->tensor_count > 0,
                                  .poisoned_bytes = j.altered ? replay->dropped_bytes : 0 };
    int status = judge(&j, err);
    name_regions(replay, report);
    free(j.outputs.items);
    return status;
}
