#include "tracer/modes/record.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/config/selection.h"
#include "tracer/capture/budget.h"
#include "tracer/capture/capture_send.h"
#include "tracer/capture/chunk_files.h"
#include "tracer/capture/gate.h"
#include "tracer/capture/selector.h"
#include "tracer/capture/staging.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/overlaps.h"
#include "tracer/modes/refusals.h"
#include "tracer/modes/selected.h"
#include "tracer/registry/streams.h"

/* Most operations bring a few bytes at most, which share small chunk files. */
#define SHARED_ROOM (16 * KT_MIB)

enum state { WAITING, OPEN, OVER };

/* The state changes only while the gate is closed, which also guards all that is not atomic. */
static _Atomic enum state state;
static atomic_uint_fast64_t expected, handled; /* selected launches */
static atomic_bool has_missed_work;
static struct kt_recording recording;
static unsigned generation;
static uint64_t last_launch, launch_number;       /* its id, and its number among the operations */
static bool is_published;                         /* it has been since its latest selected launch */
static bool has_foreign_work, has_foreign_launch; /* the launch is a selected one */
static struct kt_error late_start; /* why a selected launch came before the recording's first */

static void start(void)
{
    kt_budget_set_policy(&kt_selected_budget);
}

static void begin(struct kt_context *context)
{
    kt_recording_clear(&recording);
    recording.context = context;
    generation++;
    is_published = has_foreign_work = has_foreign_launch = has_missed_work = false;
    kt_tracer.is_recording = true;
    kt_modules_pin();
    kt_chunk_files_share(SHARED_ROOM);
    state = OPEN;
}

static void end(enum state next)
{
    if (state == OPEN)
        kt_modules_unpin();
    kt_chunk_files_seal();
    kt_chunk_files_share(0);
    state = next;
    kt_tracer.is_recording = false;
    late_start.message[0] = '\0';
}

/* The recording's context need not be the current one, nor that of the session that is open. At the
 * exit and at a block's end no driver call is in progress, so ktrace's own are made nested ones. */
static int enter_own_session(struct kt_capture_session *session, struct kt_error *err)
{
    kt_this_thread()->depth++;
    *session = (struct kt_capture_session){ .context = recording.context,
                                            .thread_capture_mode = kt_stream_capture_relax_mode() };
    if (!recording.context->handle)
        return kt_fail_unavailable(err, "its context was destroyed");
    return kt_capture_session_push_context(session, err);
}

static void leave_own_session(struct kt_capture_session *session)
{
    kt_capture_session_pop_context(session);
    kt_stream_capture_restore_mode(session->thread_capture_mode);
    kt_capture_clear(&session->capture);
    kt_this_thread()->depth--;
}

/* A fault is an outcome, and no failure. */
static int save_outputs(struct kt_capture_session *session, struct kt_error *err)
{
    CUresult result = kt_capture_session_await_context(session);
    if (result == CUDA_SUCCESS) {
        kt_capture_session_set_outcome(session, KT_OUTCOME_FINISHED, result);
        return kt_recording_save_outputs(&recording, session, err);
    }
    if (result == CUDA_ERROR_NOT_READY) {
        kt_capture_session_set_outcome(session, KT_OUTCOME_TIMED_OUT, CUDA_SUCCESS);
        return kt_fail_unavailable(err, "its work was still running after --wait");
    }
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        return kt_fail_unavailable(err, "its streams could not be waited for while a graph was "
                                        "being recorded, or with a driver before CUDA 12.5");
    if (result == CUDA_ERROR_DEINITIALIZED)
        return kt_fail_unavailable(err, "the program was already exiting");
    kt_capture_session_set_outcome(session, KT_OUTCOME_FAULTED, result);
    return 0;
}

static void send_recording(const struct kt_capture *capture, bool publishes, bool is_last)
{
    struct kt_capture gaps = { .gaps = { capture->gaps.items, capture->gaps.count, 0 } };
    struct kt_recording_record record = { .outcome = capture->info.outcome,
                                          .error = capture->info.error,
                                          .is_last = is_last,
                                          .publishes = publishes };
    memcpy(record.error_name, capture->info.error_name, sizeof(record.error_name));
    kt_chunk_files_seal();
    if (kt_staging_send_tables(&gaps, &(struct kt_error){ 0 }) == 0)
        kt_capture_send_record(KT_RECORD_RECORDING, &record, sizeof(record));
    sem_post(&kt_link_channel()->doorbell);
}

static void add_gaps(struct kt_capture *capture, const char *early_end)
{
    if (late_start.message[0])
        kt_capture_add_gap(capture, KT_GAP_STATE, KT_GAP_TEXT_PARTIAL "it begins late, because %s",
                           late_start.message);
    if (early_end)
        kt_capture_add_gap(capture, KT_GAP_STATE, KT_GAP_TEXT_PARTIAL "it ends early, because %s",
                           early_end);
    if (has_foreign_work)
        kt_capture_add_gap(capture, KT_GAP_STATE, "%sthe work of other contexts is not recorded",
                           has_foreign_launch ? KT_GAP_TEXT_PARTIAL : "");
    if (has_missed_work)
        kt_capture_add_gap(capture, KT_GAP_OVERLAP,
                           "work is missing that raced with the program's exit, or with a launch "
                           "that blocked for longer than --wait");
}

/* `early_end` says why the recording ends before its selection does, or is NULL. */
static void publish(bool is_last, const char *early_end)
{
    struct kt_capture_session session;
    struct kt_capture *capture = &session.capture;
    struct kt_error err;
    if (enter_own_session(&session, &err) < 0 || save_outputs(&session, &err) < 0) {
        kt_capture_add_gap(capture, KT_GAP_OUTPUTS, "%s", err.message);
        if (kt_tracer.active && kt_refusals_may_warn())
            kt_warn("the recording has no outputs: %s", err.message);
    }
    add_gaps(capture, early_end);
    is_last |= capture->info.outcome == KT_OUTCOME_FAULTED;
    send_recording(capture, true, is_last);
    leave_own_session(&session);
    is_published = true;
    if (is_last)
        end(OVER);
}

static void finish(const char *early_end)
{
    if (state != OPEN)
        return;
    if (!is_published && recording.operations) {
        publish(true, early_end);
        return;
    }
    struct kt_capture late_gaps = { 0 };
    if (has_foreign_launch)
        add_gaps(&late_gaps, NULL);
    send_recording(&late_gaps, false, true);
    kt_capture_clear(&late_gaps);
    end(OVER);
}

static bool has_faulted(void)
{
    CUresult health = kt_cu.cuEventQuery(recording.context->wait_event);
    return health != CUDA_SUCCESS && health != CUDA_ERROR_NOT_READY;
}

void kt_record_stop(const char *what, const char *reason)
{
    char text[sizeof(struct kt_error) + 256];
    if (state != OPEN)
        return;
    if (recording.operations && recording.context->handle && has_faulted()) {
        finish(NULL);
        return;
    }
    snprintf(text, sizeof(text), "%.200s cannot be recorded: %s", what, reason);
    if (!recording.operations)
        kt_warn("%s", text);
    else if (is_published)
        kt_note("the recording cannot go on to later selected launches, because %s", text);
    else
        kt_warn("the recording ends early, after launch %" PRIu64 ", because %s", last_launch,
                text);
    finish(text);
}

void kt_record_refuse(const char *what, const char *reason)
{
    if (!kt_gate_close()) {
        has_missed_work = true;
        return;
    }
    kt_record_stop(what, reason);
    kt_gate_open();
}

void kt_record_miss_work(void)
{
    has_missed_work = true;
}

void kt_record_failure(uint64_t number, CUresult error)
{
    if (has_faulted())
        finish(NULL);
    else
        kt_recording_reject(number, error);
}

bool kt_record_takes(const struct kt_capture_session *session)
{
    has_foreign_work |= session->context != recording.context;
    return session->context == recording.context;
}

struct kt_recording *kt_record_latest(unsigned *current, bool *is_open)
{
    *current = generation;
    *is_open = state == OPEN;
    return generation ? &recording : NULL;
}

/* If this fails, the recording merely lacks those buffers' outputs. */
void kt_record_before_free(uint64_t address, uint64_t size)
{
    struct kt_capture_session session;
    struct kt_error ignored;
    if (!kt_gate_close())
        return;
    if (state == OPEN && kt_recording_has_buffer_in(&recording, address, size)) {
        if (enter_own_session(&session, &ignored) == 0 &&
            kt_capture_session_await_context(&session) == CUDA_SUCCESS)
            kt_recording_save_freed(&recording, &session, address, size, &ignored);
        leave_own_session(&session);
    }
    kt_gate_open();
}

static bool wants_more(void)
{
    return state != OVER;
}

static void expect_launch(void)
{
    expected++;
    kt_tracer.is_recording = true;
}

struct launch_text {
    char text[200];
};

static struct launch_text launch_text(const struct kt_launch *launch)
{
    struct launch_text out;
    snprintf(out.text, sizeof(out.text), "launch %" PRIu64 " (%.150s)", launch->id,
             launch->kernel->name_entry->name.label);
    return out;
}

/* The gate is closed. The recording then begins with the next selected launch. */
static void leave_out(const struct kt_launch *launch, const char *reason)
{
    if (state == OPEN) {
        kt_record_stop(launch_text(launch).text, reason);
    } else if (state == WAITING && !launch->is_passenger) {
        kt_refusals_warn(launch, "recorded", reason);
        if (!late_start.message[0])
            kt_error_set(&late_start, KT_EXIT_UNAVAILABLE, "%s cannot be recorded: %s",
                         launch_text(launch).text, reason);
        kt_tracer.is_recording = kt_tracer.in_block || handled < expected;
    }
}

static void refuse_launch(const struct kt_launch *launch, const char *reason)
{
    handled += !launch->is_passenger;
    if (!kt_gate_close()) {
        has_missed_work = true;
        return;
    }
    is_published &= launch->is_passenger;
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
        finish(NULL);
    else if (!is_published && !kt_options_name_last_launch(options))
        publish(false, NULL);
}

static bool is_collective(const struct kt_launch *launch)
{
    static const struct kt_options nothing_named;
    return kt_selection_skips_collective(&nothing_named, &launch->kernel->name_entry->name);
}

static void note_foreign_launch(const struct kt_launch *launch)
{
    if (launch->is_passenger || has_foreign_launch)
        return;
    kt_warn("%s is not recorded, because it is in another context than the recording's first",
            launch_text(launch).text);
    has_foreign_launch = true;
    is_published &= !recording.context->handle; /* its outputs cannot be read a second time */
}

static bool before_launch(struct kt_capture_session *session)
{
    const struct kt_launch *launch = &session->launch;
    struct kt_error err;
    if (state == OPEN && launch->is_passenger)
        meet_passenger(launch);
    handled += !launch->is_passenger;
    if (state == OPEN && !kt_record_takes(session)) {
        note_foreign_launch(launch);
        return false;
    }
    is_published &= launch->is_passenger;
    if (is_collective(launch)) {
        leave_out(launch, "it is a collective, which needs the other ranks");
        return false;
    }
    if (state == WAITING && !launch->is_passenger) {
        begin(session->context);
        kt_overlaps_delay(&kt_this_thread()->call.row, launch);
    }
    if (state != OPEN)
        return false;
    if (kt_recording_add_launch(&recording, session, &launch_number, &err) < 0) {
        leave_out(launch, err.message);
        return false;
    }
    last_launch = launch->id;
    return true;
}

static int after_launch(struct kt_capture_session *session, struct kt_error *err)
{
    (void)err;
    session->capture.awaits_tensors =
        session->launch.tensors && !session->launch.tensors->is_settled;
    if (session->capture.info.outcome == KT_OUTCOME_REJECTED)
        kt_record_failure(launch_number, (CUresult)session->capture.info.error);
    return 0;
}

static void finish_launch(struct kt_capture_session *session, const struct kt_error *failure)
{
    (void)failure;
    if (!session->gate_held)
        has_missed_work = true;
    if (!session->launch.is_passenger && is_past_selection())
        finish(NULL);
}

static bool is_complete(void)
{
    return state == OVER && !kt_tracer.in_block;
}

static void before_destroy(void)
{
    if (state == OPEN && !is_published)
        publish(false, NULL);
}

static void before_shutdown(void)
{
    finish(NULL);
}

void kt_record_begin_block(void)
{
    state = WAITING;
    kt_tracer.is_recording = true;
}

void kt_record_end_block(void)
{
    if (state == WAITING)
        kt_warn("nothing was recorded, because the block launched no kernel");
    finish(NULL);
    end(OVER);
}

const struct kt_mode kt_record_mode = {
    .start = start,
    .wants_more = wants_more,
    .expect_launch = expect_launch,
    .refuse_launch = refuse_launch,
    .before_launch = before_launch,
    .after_launch = after_launch,
    .finish_launch = finish_launch,
    .is_complete = is_complete,
    .before_destroy = before_destroy,
    .before_shutdown = before_shutdown,
    .lets_launches_overlap = true,
};
