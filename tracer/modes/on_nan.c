#include "tracer/modes/on_nan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracer/core/findings.h"
#include "tracer/core/state.h"
#include "tracer/modes/watch.h"
#include "tracer/watch/deliberate_values.h"
#include "tracer/watch/gradient_scaler.h"
#include "tracer/watch/kernel_traits.h"
#include "tracer/watch/nan_evidence.h"
#include "tracer/watch/nan_pending.h"
#include "tracer/watch/nan_skips.h"
#include "tracer/watch/shadow_capture.h"

/* Without --shadow, the shadow takes this fraction of the GPU's memory, up to the limit. */
#define SHADOW_DIVISOR 8
#define SHADOW_LIMIT (8 * KT_GIB)

/* The mode's state in one context. */
struct checker {
    struct kt_watch_pass pass;
    struct kt_pointer_list list;
    struct kt_shadow_plan plan;
    struct kt_nan_search search;
    bool shadowed; /* the current launch's memory is being copied to the shadow */
};

static int prepare_context(struct kt_context *context, struct kt_error *err)
{
    struct checker *checker = context->mode_state = calloc(1, sizeof(*checker));
    if (!checker)
        return kt_no_memory(err);
    if (kt_watch_pass_init(&checker->pass, context, err) < 0)
        return -1;
    struct kt_shadow_plan *plan = &checker->plan;
    plan->shadow_size = kt_tracer.options.shadow;
    if (!plan->shadow_size)
        plan->shadow_size = kt_min(checker->pass.device_memory / SHADOW_DIVISOR, SHADOW_LIMIT);
    while (plan->shadow_size &&
           kt_own_memory_device(&context->own_memory, plan->shadow_size, &plan->shadow, err) < 0)
        plan->shadow_size /= 2;
    return 0;
}

static bool wants_more(void)
{
    return kt_watch_is_running() && !kt_nan_findings_are_final();
}

static int queue_shadow(struct checker *checker, CUstream stream, struct kt_error *err)
{
    struct kt_watch_pass *pass = &checker->pass;
    CUresult result = kt_watch_pass_begin(pass, stream);
    if (result == CUDA_SUCCESS)
        result = kt_watch_pass_add(pass, KT_WATCH_SHADOW, &checker->plan.windows);
    if (result == CUDA_SUCCESS)
        result = kt_watch_pass_add(pass, KT_WATCH_SUM_BEFORE, &checker->plan.rest);
    checker->shadowed = result == CUDA_SUCCESS;
    return kt_driver_check(result, "reading its memory", err);
}

static enum kt_skip why_no_outputs(const struct kt_nan_search *search,
                                   const struct kt_kernel *kernel)
{
    if (search->writes_unknown || !kernel->described)
        return KT_SKIP_UNTYPED;
    return search->writes_indirectly ? KT_SKIP_INDIRECT : KT_SKIP_NO_FLOATS;
}

/* Queues the copy to the shadow, or counts the launch as one that cannot be checked. */
static int shadow_inputs(struct checker *checker, struct kt_capture_session *session,
                         struct kt_error *err)
{
    const struct kt_launch *launch = &session->launch;
    struct kt_nan_search *search = &checker->search;
    kt_capture_session_await_others(session);
    if (kt_watch_pass_is_busy(&checker->pass)) {
        kt_nan_skips_add(KT_SKIP_UNFINISHED, launch);
        return 0;
    }
    kt_kernel_traits_find(launch->kernel->name_entry);
    if (kt_pointer_list_fill(&checker->list, session, err) < 0 ||
        kt_nan_search_type(search, &checker->list, launch, err) < 0)
        return -1;
    if (!search->writes_floats) {
        kt_nan_skips_add(why_no_outputs(search, launch->kernel), launch);
        return 0;
    }
    if (kt_shadow_plan_make(&checker->plan, &checker->list, session->context, err) < 0)
        return -1;
    if (checker->plan.coverage == KT_COVERAGE_NONE) {
        kt_nan_skips_add(KT_SKIP_NO_ROOM, launch);
        return 0;
    }
    if (kt_nan_search_plan_outputs(search, &checker->plan, err) < 0)
        return -1;
    return queue_shadow(checker, launch->config.hStream, err);
}

static bool before_launch(struct kt_capture_session *session)
{
    struct checker *checker = session->context->mode_state;
    struct kt_error err;
    checker->shadowed = false;
    kt_nan_skips_count_launch();
    if (shadow_inputs(checker, session, &err) == 0)
        return checker->shadowed;
    kt_watch_stop();
    if (kt_tracer.active)
        kt_findings_report(
            (struct kt_finding_row){ .launch = session->launch.id, .kind = KT_FINDING_STOPPED },
            "watching stopped at launch %" PRIu64 ": %s", session->launch.id, err.message);
    return false;
}

/* Returns whether a search has a result. If not, the launch counts as unchecked. */
static bool is_finished(const struct kt_launch *launch, CUresult result)
{
    enum kt_reading reading = kt_watch_reading_of(launch, result);
    if (reading == KT_READING_NONE)
        kt_nan_skips_add(KT_SKIP_UNFINISHED, launch);
    return reading == KT_READING_TAKEN;
}

static bool search_outputs(struct checker *checker, const struct kt_capture_session *session)
{
    const struct kt_launch *launch = &session->launch;
    struct kt_watch_pass *pass = &checker->pass;
    /* If the gate gave way, another thread may have freed the memory. */
    CUresult result = session->gate_held
                          ? kt_watch_pass_add(pass, KT_WATCH_SUM_AFTER, &checker->plan.rest)
                          : CUDA_ERROR_NOT_READY;
    if (result == CUDA_SUCCESS)
        result = kt_watch_pass_end(pass, KT_WATCH_OUTPUTS, &checker->search.outputs.ranges);
    if (!is_finished(launch, result))
        return false;
    checker->plan.rest_changed = pass->report->summary.change != 0;
    if (checker->plan.rest_changed)
        kt_nan_skips_add(KT_SKIP_WROTE_OUTSIDE, launch);
    else if (checker->search.writes_unknown)
        kt_nan_skips_add(KT_SKIP_PARTLY_TYPED, launch);
    else if (checker->search.writes_indirectly)
        kt_nan_skips_add(KT_SKIP_PARTLY_INDIRECT, launch);
    if (checker->plan.coverage == KT_COVERAGE_WINDOWS)
        kt_nan_skips_note_windows(launch, checker->plan.window_size);
    return true;
}

/* Lists the watched values that the launch wrote and was not meant to, and returns their number. */
static size_t list_unintended(const struct checker *checker, const struct kt_launch *launch,
                              struct kt_sighting outputs[KT_SPECIAL_COUNT])
{
    const struct kt_options *options = &kt_tracer.options;
    bool any_intended = false, any_guessed = false;
    size_t count = 0;
    for (enum kt_special special = 0; special < KT_SPECIAL_COUNT; special++) {
        if (!(kt_special_is_nan(special) ? options->on_nan.wanted : options->on_inf.wanted))
            continue;
        struct kt_sighting output =
            kt_nan_search_output(&checker->search, checker->pass.report, special);
        if (!output.pointer)
            continue;
        enum kt_intent intent = kt_deliberate_intent(launch->kernel, &checker->list, &output);
        if (intent == KT_INTENT_NONE)
            outputs[count++] = output;
        any_intended |= intent != KT_INTENT_NONE;
        any_guessed |= intent == KT_INTENT_GUESSED;
    }
    if (any_intended)
        kt_nan_skips_add(any_guessed ? KT_SKIP_NAMED_AS_FILL : KT_SKIP_INTENDED, launch);
    return count;
}

/* Chooses the output with the best evidence. Returns false if all are deliberate values. */
static bool choose_evidence(const struct checker *checker, const struct kt_launch *launch,
                            const struct kt_sighting *outputs, size_t count,
                            struct kt_nan_evidence *best)
{
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        struct kt_nan_evidence evidence =
            kt_nan_evidence_gather(launch, &checker->search, checker->pass.report, &outputs[i]);
        if (evidence.input.pointer && kt_deliberate_may_be_passed_on(outputs[i].special))
            continue;
        if (!found || kt_nan_evidence_support(&evidence) > kt_nan_evidence_support(best))
            *best = evidence;
        found = true;
    }
    return found;
}

/* Watching sees no write to a module variable or through a pointer in memory, so a value there has
 * an unknown writer even if every launch was watched. */
static void weigh_other_memory(struct checker *checker, const struct kt_capture_session *session,
                               struct kt_nan_evidence *evidence)
{
    bool has_other_writer = evidence->other_writer[0];
    if (!kt_shadow_capture_may_hold(session, &checker->plan, &checker->pass, &evidence->output,
                                    has_other_writer))
        return;
    evidence->has_unclear_inputs = true;
    if (!has_other_writer)
        snprintf(evidence->other_writer, sizeof(evidence->other_writer),
                 "writes to such memory are not watched");
}

/* Reports and captures the launch, if the evidence is better than that of an earlier finding. */
static int blame(struct checker *checker, struct kt_capture_session *session,
                 struct kt_nan_evidence *evidence, struct kt_error *err)
{
    const struct kt_launch *launch = &session->launch;
    kt_nan_skips_describe_writer(launch, evidence->other_writer, sizeof(evidence->other_writer));
    if (!evidence->other_writer[0] && kt_nan_findings_exist())
        snprintf(evidence->other_writer, sizeof(evidence->other_writer),
                 "an earlier launch wrote such values");
    evidence->is_partial = checker->plan.coverage == KT_COVERAGE_WINDOWS;
    bool may_be_excused = kt_gradient_scaler_may_excuse(launch, &checker->search);
    bool awaits_tensors = !may_be_excused && launch->tensors && !launch->tensors->is_settled;
    enum kt_support support = awaits_tensors ? kt_nan_evidence_support_if_typed(evidence)
                                             : kt_nan_evidence_support(evidence);
    if (!kt_nan_findings_want(support))
        return 0;
    /* Only a capture shows all that a launch can read, so a proof waits for the capture's inputs. A
     * suspect is reported first, in case the process dies, unless its operator can tell more. */
    bool needs_reach = support == KT_SUPPORT_PROVEN;
    int status = needs_reach ? kt_shadow_capture_save_inputs(session, &checker->plan, err) : 0;
    if (status < 0)
        evidence->has_unclear_inputs = true;
    else if (needs_reach)
        weigh_other_memory(checker, session, evidence);
    struct kt_nan_finding finding = kt_nan_evidence_finding(evidence, launch);
    if (awaits_tensors) {
        session->capture.awaits_tensors = true;
        kt_nan_pending_hold(evidence, launch);
    } else if (!kt_nan_findings_want(finding.support) ||
               (may_be_excused && !kt_gradient_scaler_defer(&finding))) {
        return 0;
    } else if (!may_be_excused) {
        kt_nan_findings_keep(&finding);
    }
    if (status < 0 ||
        (!needs_reach && kt_shadow_capture_save_inputs(session, &checker->plan, err) < 0))
        return -1;
    return kt_shadow_capture_publish(session, err);
}

static int examine_outputs(struct checker *checker, struct kt_capture_session *session,
                           struct kt_error *err)
{
    const struct kt_launch *launch = &session->launch;
    struct kt_sighting outputs[KT_SPECIAL_COUNT];
    struct kt_nan_evidence evidence;
    size_t count = list_unintended(checker, launch, outputs);
    if (!count || kt_gradient_scaler_is_awaited() || kt_nan_pending_exists())
        return 0;
    if (kt_nan_search_plan_inputs(&checker->search, &checker->plan, err) < 0)
        return -1;
    if (!is_finished(launch, kt_watch_pass_search(&checker->pass, launch->config.hStream,
                                                  KT_WATCH_INPUTS, &checker->search.inputs.ranges)))
        return 0;
    if (!choose_evidence(checker, launch, outputs, count, &evidence)) {
        kt_nan_skips_add(KT_SKIP_PASSED_ON, launch);
        return 0;
    }
    if (evidence.input.pointer)
        kt_nan_findings_note_spread();
    return blame(checker, session, &evidence, err);
}

/* The process may be ended by --kill, or go on for hours with nothing more to watch. */
static void report_if_done(void)
{
    if (kt_nan_findings_are_final() || (kt_tracer.options.kill && kt_nan_findings_suffice()))
        kt_nan_skips_report();
}

static void settle_tensors(const struct kt_launch_tensors *tensors)
{
    kt_nan_pending_settle(tensors);
    report_if_done();
}

static int after_launch(struct kt_capture_session *session, struct kt_error *err)
{
    struct checker *checker = session->context->mode_state;
    if (!search_outputs(checker, session))
        return 0;
    int status = checker->pass.report->summary.tallied ? examine_outputs(checker, session, err) : 0;
    kt_gradient_scaler_follow(&session->launch, &checker->search, &checker->pass);
    report_if_done();
    return status;
}

static void report(void)
{
    kt_nan_pending_settle(NULL);
    kt_gradient_scaler_finish();
    kt_nan_skips_report();
}

const struct kt_mode kt_on_nan_mode = {
    .prepare_context = prepare_context,
    .wants_more = wants_more,
    .refuse_launch = kt_watch_refuse_launch,
    .before_launch = before_launch,
    .after_launch = after_launch,
    .finish_launch = kt_watch_finish_launch,
    .settle_tensors = settle_tensors,
    .is_complete = kt_nan_findings_suffice,
    .has_found = kt_nan_findings_exist,
    .report = report,
};
