#include "tracer/modes/record.h"

#include <inttypes.h>

#include "tracer/capture/budget.h"
#include "tracer/capture/gate.h"
#include "tracer/capture/selector.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/open_recording.h"
#include "tracer/modes/overlaps.h"
#include "tracer/modes/refusals.h"
#include "tracer/modes/selected.h"

static atomic_uint_fast64_t expected, handled; /* selected launches */
static atomic_bool is_over;

/* The closed gate guards these. */
static bool is_published;       /* it has been since its latest selected launch */
static struct kt_capture lacks; /* only gaps: the selected launches that it does not hold */

/* Returns whether the work faulted. */
static bool publish(void)
{
    struct kt_capture ending = { 0 };
    struct kt_error err;
    if (kt_record_await(&ending, &err) < 0) {
        kt_capture_add_gap(&ending, KT_GAP_OUTPUTS, "%s", err.message);
        if (kt_tracer.active && kt_refusals_may_warn())
            kt_warn("the recording has no outputs: %s", err.message);
    }
    kt_capture_add_gaps(&ending, lacks.gaps.items, lacks.gaps.count);
    kt_record_publish(&ending);
    is_published = true;
    bool has_faulted = ending.info.outcome == KT_OUTCOME_FAULTED;
    kt_capture_clear(&ending);
    return has_faulted;
}

static void finish(void)
{
    if (kt_record_is_open() && kt_record_size() && !is_published)
        publish();
    if (kt_record_is_open())
        kt_record_end(&lacks);
    kt_capture_clear(&lacks);
    kt_record_expect(NULL);
    is_over = true;
    kt_tracer.is_recording = false;
}

static void publish_for_now(void)
{
    if (kt_record_is_open() && !is_published && publish())
        finish();
}

static void interrupt(const char *why)
{
    if (!kt_record_size()) {
        kt_warn("%s", why);
    } else if (is_published) {
        kt_note("the recording cannot go on to later selected launches, because %s", why);
    } else {
        kt_warn("the recording ends early, after launch %" PRIu64 ", because %s",
                kt_record_last_launch(), why);
        kt_capture_add_gap(&lacks, KT_GAP_STATE, KT_GAP_TEXT_PARTIAL "it ends early, because %s",
                           why);
    }
    finish();
}

static const struct kt_recording_owner owner = { interrupt, finish, .wants_outputs = true };

/* A copy before the first launch can race with it, or leave a part of a buffer unwritten. */
static void start(void)
{
    kt_budget_set_policy(&kt_selected_budget);
    if (kt_tracer.prepared && kt_options_check_everything(&kt_tracer.options)) {
        kt_record_expect(&owner);
        kt_tracer.is_recording = true;
    }
}

static bool wants_more(void)
{
    return !is_over;
}

static void expect_launch(void)
{
    expected++;
    kt_tracer.is_recording = true;
}

/* A recording that is not open yet then begins with the next selected launch. */
static void leave_out(const struct kt_launch *launch, const char *reason)
{
    is_published &= launch->is_passenger;
    if (kt_record_is_open()) {
        kt_record_stop_at(launch, reason);
    } else if (!is_over && !launch->is_passenger) {
        kt_refusals_warn(launch, "recorded", reason);
        if (!lacks.gaps.count)
            kt_capture_add_gap(&lacks, KT_GAP_STATE,
                               KT_GAP_TEXT_PARTIAL "it begins late, because launch %" PRIu64
                                                   " (%.150s) cannot be recorded: %s",
                               launch->id, launch->kernel->name_entry->name.label, reason);
        kt_tracer.is_recording = kt_tracer.in_block || handled < expected;
    }
}

static void refuse_launch(const struct kt_launch *launch, const char *reason)
{
    handled += !launch->is_passenger;
    if (!kt_gate_close()) {
        kt_record_miss_work();
        return;
    }
    leave_out(launch, reason);
    kt_gate_open();
}

static bool is_past_selection(void)
{
    const struct kt_options *options = &kt_tracer.options;
    return !kt_tracer.in_block && ((options->count && handled >= options->count) ||
                                   (handled >= expected && kt_selector_is_past()));
}

/* Publishes the recording before a launch that is not selected, unless one that is will follow. */
static void meet_passenger(const struct kt_launch *launch)
{
    const struct kt_options *options = &kt_tracer.options;
    if (kt_tracer.in_block || handled < expected)
        return;
    if (is_past_selection() ||
        (options->step.count && launch->origin.step > kt_list_last(&options->step)))
        finish();
    else if (!kt_options_name_last_launch(options))
        publish_for_now();
}

static void note_foreign_launch(const struct kt_launch *launch)
{
    size_t known = lacks.gaps.count;
    if (launch->is_passenger)
        return;
    kt_capture_add_gap(&lacks, KT_GAP_STATE,
                       KT_GAP_TEXT_PARTIAL "it lacks the selected launches of other contexts");
    if (lacks.gaps.count == known)
        return;
    kt_warn("launch %" PRIu64 " (%.150s) is not recorded, because it is in another context than "
            "the recording's first",
            launch->id, launch->kernel->name_entry->name.label);
    /* A destroyed context cannot be read a second time. */
    is_published &= !kt_record_latest(&(unsigned){ 0 })->context->handle;
}

static bool before_launch(struct kt_capture_session *session)
{
    const struct kt_launch *launch = &session->launch;
    const char *refusal = kt_record_refusal_of(launch);
    if (kt_record_is_open() && launch->is_passenger)
        meet_passenger(launch);
    handled += !launch->is_passenger;
    if (kt_record_is_open() && !kt_record_takes(session)) {
        note_foreign_launch(launch);
        return false;
    }
    if (refusal) {
        leave_out(launch, refusal);
        return false;
    }
    is_published &= launch->is_passenger;
    if (!kt_record_is_open() && !is_over && !launch->is_passenger) {
        kt_tracer.is_recording = true;
        kt_record_begin(session->context, &owner);
        kt_overlaps_delay(&kt_this_thread()->call.row, launch);
    }
    return kt_record_is_open() && kt_record_add_launch(session, !launch->is_passenger);
}

static void finish_launch(struct kt_capture_session *session, const struct kt_error *failure)
{
    (void)failure;
    if (!session->launch.is_passenger && is_past_selection())
        finish();
}

static bool is_complete(void)
{
    return is_over && !kt_tracer.in_block;
}

void kt_record_begin_block(void)
{
    is_over = false;
    kt_tracer.is_recording = true;
}

void kt_record_end_block(void)
{
    if (!kt_record_is_open() && !is_over)
        kt_warn("nothing was recorded, because the block launched no kernel");
    finish();
}

const struct kt_mode kt_record_mode = {
    .start = start,
    .wants_more = wants_more,
    .expect_launch = expect_launch,
    .refuse_launch = refuse_launch,
    .before_launch = before_launch,
    .after_launch = kt_record_after_launch,
    .finish_launch = finish_launch,
    .is_complete = is_complete,
    .before_destroy = publish_for_now,
    .before_shutdown = finish,
    .lets_launches_overlap = true,
};
