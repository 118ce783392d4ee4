#include "replay/challenge/challenge.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Other inputs can make the rounding of an honest kernel somewhat worse. */
#define TOLERANCE_MARGIN 2

static bool is_altered(const struct kt_challenge_request *r)
{
    return r->finder || r->options->has_shape;
}

/* A failure makes the usage a guess, which may be empty. */
static void need_usage(struct kt_challenge *c, const struct kt_challenge_request *r)
{
    /* Patched code is many times slower than the code for which the user chose a wait. */
    uint64_t timeout = kt_max(kt_judge_timeout(r->options), KT_DEFAULT_TIMEOUT);
    if (c->has_usage)
        return;
    c->has_usage = true;
    if (r->no_sanitizer)
        c->why_guess = *r->no_sanitizer;
    else if (kt_usage_observe(r->session, r->capture, timeout, &c->usage, &c->why_guess) == 0)
        return;
    c->is_guess = true;
    kt_usage_free(&c->usage);
    if (kt_usage_of_tensors(kt_session_replay(r->session), &c->usage, &c->why_guess) < 0)
        kt_usage_free(&c->usage);
}

static int load_recorded(struct kt_session *session, struct kt_error *err)
{
    struct kt_code recorded = kt_replay_recorded_code(kt_session_replay(session), 0);
    return kt_session_is_lost(session)
               ? kt_fail_unavailable(
                     err,
                     "the recorded code does not run to its end while its accesses are followed")
               : kt_session_load_code(session, &recorded, err);
}

static void need_poison(struct kt_challenge *c, const struct kt_challenge_request *r)
{
    struct kt_error err;
    if (c->has_poison)
        return;
    c->has_poison = true;
    need_usage(c, r);
    if (load_recorded(r->session, &err) < 0 ||
        kt_poison_make(&c->poison, r->session, &c->usage, kt_judge_timeout(r->options),
                       &r->options->compare, &err) < 0) {
        kt_variation_free(&c->poison);
        c->no_poison = err;
    } else if (c->is_guess && !c->poison.varied_bytes) {
        c->no_poison = c->why_guess;
    }
}

/* Only new code needs them. */
static void need_margins(struct kt_challenge *c, const struct kt_challenge_request *r)
{
    struct kt_error err;
    if (c->has_margins || c->no_poison.message[0])
        return;
    c->has_margins = true;
    if (load_recorded(r->session, &err) == 0 &&
        kt_margins_make(&c->margins, &c->poison, r->session, &c->usage,
                        kt_judge_timeout(r->options), &r->options->compare, &err) == 0)
        return;
    kt_margins_free(&c->margins);
    kt_variation_free(&c->poison);
    c->no_poison = err;
}

/* With neither accesses nor tensors, any memory may be an input. */
static void list_inputs(const struct kt_challenge *c, const struct kt_challenge_request *r,
                        struct kt_footprint *inputs)
{
    const struct kt_mounted_case *m = &r->session->mounted;
    kt_byte_set_list(&c->usage.read, KT_ACCESS_READ, inputs);
    for (size_t i = 0; c->is_guess && !m->replay->tensor_count && i < m->replay->region_count;
         i++) {
        const struct kt_region *region = &m->replay->regions[i];
        if (kt_region_is_allocation(region))
            kt_footprint_add_range(inputs, region->address, region->address + region->size,
                                   KT_ACCESS_READ);
    }
}

/* Fails, also when asked again, if the recorded code gives no answer. */
static int need_perturbed(struct kt_challenge *c, const struct kt_challenge_request *r,
                          enum kt_perturbation kind)
{
    struct kt_footprint inputs = { 0 };
    struct kt_error err;
    if (kind < c->perturbed_count)
        return 0;
    if (c->no_perturbed.message[0])
        return -1;
    need_usage(c, r);
    list_inputs(c, r, &inputs);
    if (load_recorded(r->session, &err) < 0 ||
        kt_perturb_make(&c->perturbed[kind], kind, r->session, &inputs,
                        kt_judge_timeout(r->options), &r->options->compare, &err) < 0)
        c->no_perturbed = err;
    else
        c->perturbed_count++;
    kt_footprint_free(&inputs);
    return kind < c->perturbed_count ? 0 : -1;
}

static int judge_under(struct kt_variation *variation, const struct kt_challenge_request *r,
                       struct kt_compare_options compare, struct kt_report *report,
                       struct kt_error *err)
{
    struct kt_judge_options options = *r->options;
    options.compare = compare;
    options.repeat = 0;
    options.time = options.limits_slowdown = false;
    if (kt_variation_enter(variation, r->session, err) < 0)
        return -1;
    int status = kt_judge(r->session, &options, r->finder, report, err);
    kt_variation_leave(variation, r->session);
    /* The recorded code has run to its end under this variation already. */
    report->needs_recorded_run = false;
    return status;
}

static bool is_blamed(const struct kt_report *report)
{
    return kt_verdict_exit_code(report->verdict) == KT_EXIT_DIFFERENT;
}

/* The times and the counts of the first verdict stand. */
static void overrule(struct kt_report *report, const struct kt_report *by)
{
    struct kt_report first = *report;
    *report = *by;
    report->time = first.time;
    report->recorded_time = first.recorded_time;
    report->challenge = first.challenge;
    report->tolerant = first.tolerant;
}

static void note_tested_something(struct kt_report *report)
{
    if (report->cause == KT_CAUSE_CHANGED_NOTHING)
        kt_report_conclude(report, report->verdict, KT_CAUSE_NONE, "%s",
                           report->verdict == KT_VERDICT_SAME ? "" : report->reason);
}

static void blame_luck(struct kt_report *report)
{
    if (report->verdict != KT_VERDICT_DIFFERS)
        kt_report_conclude(report, report->verdict, report->cause,
                           "with poison in what the recorded code only writes: %s", report->reason);
    else if (kt_poison_remains(report->memory.differences))
        kt_report_conclude(report, report->verdict, report->cause,
                           "the new code does not write all of its output, and was right only "
                           "because the memory held the answer already");
    else
        kt_report_conclude(report, report->verdict, report->cause,
                           "the new code is right only with the old contents of its output or of "
                           "the bytes beside it, which the recorded code does not read");
}

static int try_poison(struct kt_challenge *c, const struct kt_challenge_request *r,
                      struct kt_report *report, struct kt_error *err)
{
    struct kt_challenge_report *told = &report->challenge;
    struct kt_report second = *report;
    int is_stray = 0;
    need_poison(c, r);
    if (is_altered(r))
        need_margins(c, r);
    snprintf(told->no_poison, sizeof(told->no_poison), "%.199s", c->no_poison.message);
    if (!c->poison.varied_bytes && kt_margins_are_empty(&c->margins))
        return 0;
    if (is_altered(r) && (kt_margins_fill(&c->margins, r->session, err) < 0 ||
                          judge_under(&c->poison, r, r->options->compare, &second, err) < 0 ||
                          (is_stray = kt_margins_judge(&c->margins, r->session, &second, err)) < 0))
        return -1;
    if (second.verdict == KT_VERDICT_UNCHECKED) {
        snprintf(told->no_poison, sizeof(told->no_poison), "%.199s", second.reason);
        return 0;
    }
    told->poisoned_bytes = c->poison.varied_bytes;
    if (is_blamed(&second))
        overrule(report, &second);
    if (is_blamed(&second) && !is_stray)
        blame_luck(report);
    if (c->poison.varied_bytes)
        note_tested_something(report);
    return 0;
}

/* Sums can cancel on other inputs, so a relative tolerance also applies to the answer's usual
 * magnitude. Even with none, any NaN is as good as another. */
static struct kt_compare_options tolerance_for(const struct kt_perturbed *perturbed,
                                               const struct kt_compare_options *given)
{
    struct kt_compare_options compare = *given;
    double margin = given->tolerant ? TOLERANCE_MARGIN : 0;
    compare.tolerant = true;
    compare.rtol = margin * given->rtol;
    compare.atol = margin * (given->atol + given->rtol * perturbed->magnitude);
    return compare;
}

static void leave_unchecked(struct kt_report *report, const char *why)
{
    report->challenge.was_asked_to_perturb = false;
    kt_report_conclude(report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                       "it is right on the recorded inputs, but --perturb tells nothing: %s", why);
}

static int try_perturbed(struct kt_challenge *c, const struct kt_challenge_request *r,
                         struct kt_report *report, struct kt_error *err)
{
    report->challenge.was_asked_to_perturb = true;
    for (enum kt_perturbation kind = 0;
         kind < KT_PERTURBATION_COUNT && kt_verdict_is_right(report->verdict); kind++) {
        struct kt_perturbed *p = &c->perturbed[kind];
        struct kt_report second;
        if (need_perturbed(c, r, kind) < 0) {
            leave_unchecked(report, c->no_perturbed.message);
            break;
        }
        if (!p->variation.varied_bytes)
            continue;
        if (judge_under(&p->variation, r, tolerance_for(p, &r->options->compare), &second, err) < 0)
            return -1;
        report->challenge.perturbed_bytes = p->variation.varied_bytes;
        if (is_blamed(&second)) {
            overrule(report, &second);
            report->challenge.has_oracle = true;
            kt_report_conclude(
                report, report->verdict, report->cause,
                "the new code is right on the recorded inputs, but on perturbed ones %s",
                report->verdict == KT_VERDICT_DIFFERS
                    ? "it does not write what the recorded code writes"
                : report->verdict == KT_VERDICT_HANG ? "it does not end"
                                                     : "it faults");
        } else if (!kt_verdict_is_right(second.verdict)) {
            leave_unchecked(report, second.reason);
        } else if (second.cause == KT_CAUSE_NONE) {
            note_tested_something(report);
        }
    }
    return 0;
}

/* What the kernel prints has been seen once. */
static int challenge_quietly(struct kt_challenge *c, const struct kt_challenge_request *r,
                             struct kt_report *report, struct kt_error *err)
{
    int status = 0, saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
        nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    fflush(stdout);
    if (saved >= 0)
        dup2(nowhere, STDOUT_FILENO);
    if (r->options->poisons)
        status = try_poison(c, r, report, err);
    if (status == 0 && r->options->perturbs && kt_verdict_is_right(report->verdict))
        status = try_perturbed(c, r, report, err);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    close(nowhere);
    return status;
}

/* Times code that has passed all else. */
static int time_last(const struct kt_challenge_request *r, struct kt_report *report,
                     struct kt_error *err)
{
    struct kt_challenge_report told = report->challenge;
    struct kt_judge_options options = *r->options;
    if (kt_session_is_lost(r->session))
        return kt_fail_unavailable(err, "%s", told.no_poison);
    options.is_known_to_write = report->cause != KT_CAUSE_CHANGED_NOTHING;
    int status = kt_judge(r->session, &options, r->finder, report, err);
    report->challenge = told;
    return status;
}

/* A search times no candidate before it has passed. Nor does the judge hold its speed against a
 * launch that has tested nothing yet. */
int kt_challenge_judge(struct kt_challenge *c, const struct kt_challenge_request *r,
                       struct kt_report *report, struct kt_error *err)
{
    struct kt_judge_options first = *r->options;
    first.time = first.time && !first.screens;
    if (kt_judge(r->session, &first, r->finder, report, err) < 0)
        return -1;
    bool was_idle = report->cause == KT_CAUSE_CHANGED_NOTHING;
    if (!kt_verdict_is_right(report->verdict) || report->cause == KT_CAUSE_SLOWER)
        return 0;
    if ((is_altered(r) || was_idle) && (first.poisons || first.perturbs) &&
        challenge_quietly(c, r, report, err) < 0)
        return -1;
    bool is_untimed =
        first.screens || (first.limits_slowdown && was_idle && report->cause == KT_CAUSE_NONE);
    return is_untimed && kt_verdict_is_right(report->verdict) ? time_last(r, report, err) : 0;
}

void kt_challenge_free(struct kt_challenge *c)
{
    kt_usage_free(&c->usage);
    kt_variation_free(&c->poison);
    kt_margins_free(&c->margins);
    for (size_t i = 0; i < KT_COUNT(c->perturbed); i++)
        kt_variation_free(&c->perturbed[i].variation);
    *c = (struct kt_challenge){ 0 };
}
