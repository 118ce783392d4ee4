#include "tracer/modes/open_recording.h"

#include <inttypes.h>
#include <stdio.h>

#include "tracer/capture/capture_send.h"
#include "tracer/capture/chunk_files.h"
#include "tracer/capture/gate.h"
#include "tracer/capture/staging.h"
#include "tracer/context/launch_tensors.h"
#include "tracer/core/link.h"
#include "tracer/core/thread.h"
#include "tracer/registry/streams.h"

/* Most operations bring a few bytes at most, which share small chunk files. */
#define SHARED_ROOM (16 * KT_MIB)

static struct kt_recording recording;
static const struct kt_recording_owner *_Atomic owner; /* NULL unless a recording is open */
static const struct kt_recording_owner *expected_owner;
static unsigned generation;
static uint64_t last_launch, launch_number; /* its id, and its number among the operations */
static bool has_foreign_work;
static atomic_bool has_missed_work, has_host_function, has_value_wait;

KT_RARE void kt_record_begin(struct kt_context *context, const struct kt_recording_owner *new_owner)
{
    kt_recording_clear(&recording);
    recording.context = context;
    generation++;
    has_foreign_work = false;
    has_missed_work = false;
    has_host_function = false;
    has_value_wait = false;
    recording.wants_outputs = new_owner->wants_outputs;
    kt_modules_pin();
    kt_chunk_files_share(SHARED_ROOM);
    owner = new_owner;
    expected_owner = NULL;
}

void kt_record_expect(const struct kt_recording_owner *new_owner)
{
    expected_owner = new_owner;
}

bool kt_record_is_expected(void)
{
    return expected_owner != NULL;
}

void kt_record_begin_expected(struct kt_context *context)
{
    if (expected_owner)
        kt_record_begin(context, expected_owner);
}

bool kt_record_is_open(void)
{
    return owner != NULL;
}

uint64_t kt_record_size(void)
{
    return recording.operations;
}

bool kt_record_is_nearly_full(void)
{
    return recording.operations >= KT_RECORDED_WORK_LIMIT / 100 * 99 ||
           recording.argument_bytes >= KT_RECORDED_ARGUMENT_LIMIT / 100 * 99;
}

uint64_t kt_record_last_launch(void)
{
    return last_launch;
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
static int await_outcome(struct kt_capture_session *session, struct kt_error *err)
{
    CUresult result = kt_capture_session_await_context(session);
    if (result == CUDA_ERROR_NOT_SUPPORTED) {
        CUresult fault = kt_contexts_fault(session->context);
        result = fault ? fault : result;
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
    kt_capture_session_set_outcome(
        session, result == CUDA_SUCCESS ? KT_OUTCOME_FINISHED : KT_OUTCOME_FAULTED, result);
    return 0;
}

int kt_record_await(struct kt_capture *ending, struct kt_error *err)
{
    struct kt_capture_session session;
    int status = enter_own_session(&session, err) < 0 ? -1 : await_outcome(&session, err);
    if (status == 0 && recording.wants_outputs &&
        session.capture.info.outcome == KT_OUTCOME_FINISHED)
        status = kt_recording_save_outputs(&recording, &session, err);
    ending->info = session.capture.info;
    kt_capture_add_gaps(ending, session.capture.gaps.items, session.capture.gaps.count);
    leave_own_session(&session);
    return status;
}

void kt_record_review_files(void)
{
    struct kt_capture_session session;
    if (enter_own_session(&session, &(struct kt_error){ 0 }) == 0)
        kt_recording_review_files(&recording, &session);
    leave_own_session(&session);
}

static void send_ending(const struct kt_capture *ending, bool publishes)
{
    struct kt_recording_record record = { .outcome = ending->info.outcome,
                                          .error = ending->info.error,
                                          .publishes = publishes };
    memcpy(record.error_name, ending->info.error_name, sizeof(record.error_name));
    kt_chunk_files_seal();
    if (kt_staging_send_tables(ending, &(struct kt_error){ 0 }) == 0)
        kt_capture_send_record(KT_RECORD_RECORDING, &record, sizeof(record));
    kt_channel_wake(kt_link_channel());
}

void kt_record_publish(struct kt_capture *ending)
{
    if (has_foreign_work)
        kt_capture_add_gap(ending, KT_GAP_STATE, "the work of other contexts is not recorded");
    if (has_missed_work)
        kt_capture_add_gap(ending, KT_GAP_OVERLAP,
                           "work is missing that raced with the program's exit, or with a launch "
                           "that blocked for longer than --wait");
    if (has_value_wait)
        kt_capture_add_gap(ending, KT_GAP_STATE,
                           "a stream waited for a value in memory, which a replay does not do");
    send_ending(ending, true);
}

void kt_record_end(const struct kt_capture *ending)
{
    send_ending(ending ? ending : &(struct kt_capture){ 0 }, false);
    kt_chunk_files_share(0);
    kt_modules_unpin();
    owner = NULL;
}

static bool has_faulted(void)
{
    struct kt_capture_session session;
    bool is_ruined = enter_own_session(&session, &(struct kt_error){ 0 }) == 0 &&
                     kt_contexts_fault(recording.context);
    leave_own_session(&session);
    return recording.operations && is_ruined;
}

KT_RARE void kt_record_stop(const char *what, const char *reason)
{
    char why[sizeof(struct kt_error) + 256];
    if (!owner)
        return;
    snprintf(why, sizeof(why), "%.200s cannot be recorded: %s", what, reason);
    if (has_faulted())
        owner->meet_fault();
    else
        owner->interrupt(why);
}

KT_RARE void kt_record_stop_at(const struct kt_launch *launch, const char *reason)
{
    char what[200];
    snprintf(what, sizeof(what), "launch %" PRIu64 " (%.150s)", launch->id,
             launch->kernel->name_entry->name.label);
    kt_record_stop(what, reason);
}

KT_RARE void kt_record_refuse(const char *what, const char *reason)
{
    if (!kt_gate_close()) {
        has_missed_work = true;
        return;
    }
    kt_record_stop(what, reason);
    kt_gate_open();
}

KT_RARE void kt_record_check_health(void)
{
    if (!kt_gate_close())
        return;
    if (owner && has_faulted())
        owner->meet_fault();
    kt_gate_open();
}

void kt_record_miss_work(void)
{
    has_missed_work = true;
}

void kt_record_host_function(void)
{
    has_host_function = true;
}

void kt_record_value_wait(void)
{
    has_value_wait = true;
}

void kt_record_failure(uint64_t number, CUresult error)
{
    if (owner && has_faulted())
        owner->meet_fault();
    else
        kt_recording_reject(number, error);
}

bool kt_record_takes(const struct kt_capture_session *session)
{
    has_foreign_work |= session->context != recording.context;
    return session->context == recording.context;
}

struct kt_recording *kt_record_latest(unsigned *current)
{
    *current = generation;
    return generation ? &recording : NULL;
}

bool kt_record_has_host_function(void)
{
    return has_host_function;
}

/* If this fails, the recording merely lacks those buffers' outputs. */
void kt_record_before_free(uint64_t address, uint64_t size)
{
    struct kt_capture_session session;
    struct kt_error ignored;
    const struct kt_recording_owner *current = owner;
    if (!current || !current->wants_outputs || !kt_gate_close())
        return;
    if (owner && kt_recording_has_buffer_in(&recording, address, size)) {
        if (enter_own_session(&session, &ignored) == 0 &&
            kt_capture_session_await_context(&session) == CUDA_SUCCESS)
            kt_recording_save_freed(&recording, &session, address, size, &ignored);
        leave_own_session(&session);
    }
    kt_gate_open();
}

const char *kt_record_refusal_of(const struct kt_launch *launch)
{
    return launch->kernel->is_collective ? "it is a collective, which needs the other ranks" : NULL;
}

bool kt_record_add_launch(struct kt_capture_session *session, bool is_wanted)
{
    struct kt_error err;
    if (kt_recording_add_launch(&recording, session, is_wanted, &launch_number, &err) < 0) {
        kt_record_stop_at(&session->launch, err.message);
        return false;
    }
    last_launch = session->launch.id;
    return true;
}

int kt_record_after_launch(struct kt_capture_session *session, struct kt_error *err)
{
    (void)err;
    session->capture.awaits_tensors =
        session->launch.tensors && !session->launch.tensors->is_settled;
    if (!session->gate_held)
        has_missed_work = true;
    if (session->capture.info.outcome == KT_OUTCOME_REJECTED)
        kt_record_failure(launch_number, (CUresult)session->capture.info.error);
    return 0;
}
