#include "tracer/modes/checkpoint.h"

#include <inttypes.h>

#include "tracer/capture/budget.h"
#include "tracer/capture/chunk_files.h"
#include "tracer/capture/gate.h"
#include "tracer/core/findings.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/on_fault.h"
#include "tracer/modes/open_recording.h"
#include "tracer/modes/progress_marks.h"
#include "tracer/modes/watch.h"

/* The closed gate guards these. */
static uint64_t first_launch, due;
static struct kt_error failure_to_begin;
static bool has_begun, is_put_off, lacks_room;

static void start(void)
{
    kt_budget_set_policy(&kt_snapshot_budget);
}

static void stop_watching(void)
{
    kt_watch_stop();
    kt_tracer.is_recording = false;
}

/* Memory that has not changed by the next checkpoint need not be saved again, so the files that
 * were used last stay. */
static void drop_recording(void)
{
    uint64_t keep = kt_min(kt_snapshot_live_memory(), (kt_budget_used() + kt_budget_left()) / 3);
    kt_record_end(NULL);
    kt_chunk_files_forget(kt_budget_is_spent() ? 0 : keep);
}

static void keep_recording(struct kt_capture *ending)
{
    kt_warn("the GPU's work failed with %s; keeping the recording of launches %" PRIu64
            " to %" PRIu64 ", whose replay should find the launch",
            ending->info.error_name, first_launch, kt_record_last_launch());
    kt_record_publish(ending);
    kt_record_end(NULL);
    kt_watch_stop_at_finding();
    stop_watching();
    if (kt_tracer.options.kill && !kt_tracer.exiting)
        kt_tracer.stop_application();
}

/* Waits for the recorded work, and ends the recording. It fails, and leaves the recording open, if
 * that work has neither finished nor faulted. */
static int settle(bool reviews_files, struct kt_error *err)
{
    struct kt_capture ending = { 0 };
    int status = kt_record_await(&ending, err);
    if (status == 0 && ending.info.outcome == KT_OUTCOME_FAULTED) {
        keep_recording(&ending);
    } else if (status == 0) {
        /* Files that go before the next ones are written need never leave the page cache. */
        if (reviews_files)
            kt_record_review_files();
        drop_recording();
    }
    kt_capture_clear(&ending);
    return status;
}

static void end_recording(void)
{
    struct kt_error err;
    if (!kt_record_is_open() || settle(false, &err) == 0)
        return;
    kt_note("a fault of launches %" PRIu64 " to %" PRIu64 " could not have been captured, because "
            "their recording had to end and %s",
            first_launch, kt_record_last_launch(), err.message);
    drop_recording();
}

static void interrupt(const char *why)
{
    static bool has_said;
    if (!kt_record_size()) {
        kt_error_set(&failure_to_begin, KT_EXIT_UNAVAILABLE, "%s", why);
        lacks_room = kt_budget_is_spent();
        drop_recording();
        return;
    }
    if (!has_said)
        kt_note("a checkpoint is forced, which is slow if it happens often, because %s", why);
    has_said = true;
    end_recording();
}

static const struct kt_recording_owner owner = { interrupt, end_recording, .wants_outputs = false };

static void expect_launch(void)
{
    if (!kt_tracer.is_recording) /* an atomic store would wait for the launch's row */
        kt_tracer.is_recording = true;
}

KT_RARE static void leave_out(const struct kt_launch *launch, const char *reason)
{
    kt_record_stop_at(launch, reason);
    if (kt_watch_is_running() && !launch->is_passenger)
        kt_watch_refuse_launch(launch, reason);
}

static void refuse_launch(const struct kt_launch *launch, const char *reason)
{
    if (!kt_gate_close()) {
        kt_record_miss_work();
        kt_watch_refuse_launch(launch, reason);
        return;
    }
    leave_out(launch, reason);
    kt_gate_open();
}

/* Uploads, and memory that is allocated anew, fill the disk as time goes on. */
static bool is_due(uint64_t now)
{
    uint64_t room = kt_max(kt_snapshot_live_memory() / 4 * 9, KT_LEAST_SNAPSHOT_ROOM);
    return now >= due || (!is_put_off && (kt_budget_used() > room || kt_record_is_nearly_full()));
}

KT_RARE static void take_checkpoint(void)
{
    struct kt_error err;
    if (settle(true, &err) == 0)
        return;
    if (!is_put_off)
        kt_note("a checkpoint is put off, because %s", err.message);
    is_put_off = true;
    due = kt_steady_clock() + kt_tracer.options.checkpoint;
}

/* The time that ktrace takes to save memory does not age the checkpoint. Otherwise a short period
 * could leave the program no time of its own. */
static bool add_launch(struct kt_capture_session *session, uint64_t start)
{
    if (!kt_record_is_open()) {
        start = kt_steady_clock();
        kt_record_begin(session->context, &owner);
        first_launch = session->launch.id;
        due = start + kt_tracer.options.checkpoint;
        is_put_off = false;
        has_begun = true;
    }
    kt_progress_marks_advance(session, start);
    bool is_added = kt_record_add_launch(session, false);
    if (session->capture.buffers.count)
        due += kt_steady_clock() - start;
    return is_added;
}

KT_RARE static void give_up(const struct kt_capture_session *session)
{
    static bool has_said;
    if (session->failed_before || lacks_room) {
        stop_watching();
        kt_findings_report((struct kt_finding_row){ .launch = session->launch.id,
                                                    .kind = KT_FINDING_STOPPED,
                                                    .certainty = KT_CERTAINTY_PROVEN },
                           "%s; later launches are traced, but not watched",
                           failure_to_begin.message);
        return;
    }
    if (!has_said)
        kt_note("%s", failure_to_begin.message);
    has_said = true;
    kt_watch_refuse_launch(&session->launch, "no checkpoint could be taken before it");
}

KT_HOT static bool before_launch(struct kt_capture_session *session)
{
    const struct kt_launch *launch = &session->launch;
    const char *refusal = kt_record_refusal_of(launch);
    if (!has_begun && launch->is_passenger)
        return false;
    if (kt_record_is_open() && !kt_record_takes(session)) {
        kt_watch_refuse_launch(launch, "--checkpoint follows one context at a time");
        return false;
    }
    if (refusal) {
        leave_out(launch, refusal);
        return false;
    }
    uint64_t now = kt_steady_clock();
    if (kt_record_is_open() && is_due(now)) {
        take_checkpoint();
        now = kt_steady_clock();
    }
    /* A launch that does not fit may do so once the recording and its files are gone. */
    for (int tries = 0; tries < 2 && kt_watch_is_running(); tries++) {
        if (add_launch(session, now))
            return true;
        kt_capture_clear(&session->capture);
    }
    if (kt_watch_is_running())
        give_up(session);
    return false;
}

const struct kt_mode kt_checkpoint_mode = {
    .start = start,
    .prepare_context = kt_progress_marks_prepare,
    .wants_more = kt_watch_is_running,
    .expect_launch = expect_launch,
    .refuse_launch = refuse_launch,
    .before_launch = before_launch,
    .after_launch = kt_record_after_launch,
    .finish_launch = kt_watch_finish_launch,
    .is_complete = kt_watch_has_found,
    .has_found = kt_watch_has_found,
    .before_destroy = end_recording,
    .before_shutdown = end_recording,
    .lets_launches_overlap = true,
};
