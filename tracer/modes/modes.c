#include "tracer/modes/modes.h"

#include "tracer/capture/gate.h"
#include "tracer/capture/shutdown.h"
#include "tracer/capture/staging.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/unwatched.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/checkpoint.h"
#include "tracer/modes/digest.h"
#include "tracer/modes/on_fault.h"
#include "tracer/modes/on_nan.h"
#include "tracer/modes/open_recording.h"
#include "tracer/modes/overlaps.h"
#include "tracer/modes/progress_marks.h"
#include "tracer/modes/record.h"
#include "tracer/modes/selected.h"
#include "tracer/registry/streams.h"

static const struct kt_mode *const modes[] = {
    [KT_WATCH_NOTHING] = &kt_selected_mode,
    [KT_WATCH_FAULTS] = &kt_on_fault_mode,
    [KT_WATCH_NANS] = &kt_on_nan_mode,
    [KT_WATCH_DIGESTS] = &kt_digest_mode,
    [KT_WATCH_CHECKPOINTS] = &kt_checkpoint_mode,
};

static const struct kt_mode *_Atomic mode;
static bool watches;
static atomic_uint_fast64_t checked;

void kt_modes_start(void)
{
    enum kt_watch watch = kt_options_watch(&kt_tracer.options);
    watches = watch != KT_WATCH_NOTHING;
    mode = kt_tracer.options.record && !watches ? &kt_record_mode : modes[watch];
    if (mode->start)
        mode->start();
}

void kt_modes_begin_recorded_block(void)
{
    kt_record_begin_block();
    mode = &kt_record_mode;
}

void kt_modes_end_recorded_block(void)
{
    if (mode != &kt_record_mode)
        return;
    kt_record_end_block();
    mode = &kt_selected_mode;
}

int kt_modes_prepare_context(struct kt_context *context, struct kt_error *err)
{
    return mode->prepare_context ? mode->prepare_context(context, err) : 0;
}

bool kt_modes_wants_more(void)
{
    return mode->wants_more();
}

bool kt_modes_is_watching(void)
{
    return watches && mode->wants_more();
}

void kt_modes_expect_launch(void)
{
    if (mode->expect_launch)
        mode->expect_launch();
}

/* Returns true, and says so, if the program is too near its end for the launch to be handled. */
static bool meets_shutdown(const struct kt_launch *launch)
{
    if (!kt_shutdown_bars_captures())
        return false;
    kt_record_miss_work();
    if (watches)
        kt_unwatched_add(launch->id, launch->kernel->name_entry->name.label,
                         "the program was already exiting");
    else if (!kt_tracer.is_recording)
        kt_note("launches that raced with the program's exit were not captured");
    return true;
}

KT_RARE void kt_modes_refuse_launch(const struct kt_launch *launch, const char *reason)
{
    if (!meets_shutdown(launch))
        mode->refuse_launch(launch, reason);
}

KT_RARE void kt_modes_flush(void)
{
    static struct kt_watch_row sent;
    const struct kt_options *options = &kt_tracer.options;
    /* A process that --rank leaves out sends its row too. Without one, `why` would give an
     * all-clear for a run in which no process had a selected rank. */
    if (!watches)
        return;
    kt_unwatched_flush();
    kt_link_lock();
    struct kt_watch_row row = {
        .checked = checked,
        .mode = kt_options_watch(options),
        .narrowed = options->kernel[0] || options->exclude[0] || kt_options_name_part(options) ||
                    options->nth.count || options->launch.count || options->every ||
                    options->distinct || options->paused || !kt_tracer.prepared,
        .stopped = kt_tracer.prepared && !mode->wants_more() && !kt_modes_has_found(),
    };
    kt_progress_marks_fill(&row);
    if (memcmp(&row, &sent, sizeof(row)) != 0 && kt_link_put(KT_RECORD_WATCH, &row, sizeof(row)))
        sent = row;
    kt_link_unlock();
}

/* Counts a launch that the mode is done with, unless it went unwatched. The first is sent at once,
 * because `why` must not think that nothing was checked. */
static void count_if_checked(const struct kt_launch *launch)
{
    if (!watches || (kt_unwatched_total() && kt_unwatched_latest().launch == launch->id))
        return;
    if (checked++ == 0)
        kt_modes_flush();
}

/* `refusal` gets a message if the mode could not even be asked. */
static bool run_before_launch(struct kt_capture_session *session, struct kt_error *refusal)
{
    if (kt_capture_session_find_context(session, refusal) < 0 ||
        kt_capture_session_push_context(session, refusal) < 0)
        return false;
    bool begun = mode->before_launch(session);
    kt_capture_session_pop_context(session);
    const struct kt_call *call = &kt_this_thread()->call.row;
    if (begun && !mode->lets_launches_overlap) {
        kt_overlaps_isolate(call, &session->launch);
    } else if (!begun && kt_modes_is_watching()) {
        kt_overlaps_delay(call, &session->launch);
        count_if_checked(&session->launch);
    }
    return begun;
}

/* --kill waits for the operators of this thread's captures, because those tell their results. */
static void stop_if_complete(void)
{
    if (!mode->wants_more())
        kt_modes_flush();
    if (kt_tracer.options.kill && mode->is_complete() && !kt_launch_tensors_are_awaited())
        kt_tracer.stop_application();
}

struct kt_capture_session *kt_modes_begin_launch(const struct kt_launch *launch)
{
    struct kt_capture_session *session;
    struct kt_error err;
    if (!mode->wants_more() || meets_shutdown(launch) ||
        kt_stream_is_capturing(launch->config.hStream))
        return NULL;
    if (kt_capture_session_open(launch, &session, &err) < 0) {
        kt_modes_refuse_launch(launch, err.message);
        return NULL;
    }
    /* These are asked again, because another thread may have taken the last capture, or begun to
     * exit, while this one waited at the gate. */
    err.message[0] = '\0';
    if (!mode->wants_more() || meets_shutdown(launch) || !run_before_launch(session, &err)) {
        if (mode == &kt_record_mode)
            stop_if_complete();
        kt_capture_session_close(session);
        if (err.message[0] && kt_tracer.active)
            kt_modes_refuse_launch(launch, err.message);
        return NULL;
    }
    kt_gate_begin_launch(kt_tracer.options.wait);
    return session;
}

static void settle_tensors(const struct kt_launch_tensors *tensors)
{
    kt_gate_enter();
    bool closed = kt_gate_close();
    kt_staging_send_tensors(tensors->launch, tensors->rows.items, tensors->rows.count);
    if (closed) {
        if (mode->settle_tensors)
            mode->settle_tensors(tensors);
        stop_if_complete();
        kt_gate_open();
    }
    kt_gate_leave();
}

void kt_modes_end_launch(struct kt_capture_session *session, CUresult result)
{
    struct kt_error err;
    session->gate_held = kt_gate_end_launch();
    kt_capture_session_set_outcome(
        session, result == CUDA_SUCCESS ? KT_OUTCOME_FINISHED : KT_OUTCOME_REJECTED, result);
    bool failed =
        kt_capture_session_push_context(session, &err) < 0 || mode->after_launch(session, &err) < 0;
    kt_capture_session_pop_context(session);
    mode->finish_launch(session, failed ? &err : NULL);
    count_if_checked(&session->launch);
    if (session->capture.awaits_tensors) {
        session->launch.tensors->on_settled = settle_tensors;
        session->launch.tensors->launch = session->launch.id;
    }
    stop_if_complete();
    kt_capture_session_close(session);
}

bool kt_modes_has_found(void)
{
    return mode->has_found && mode->has_found();
}

bool kt_modes_has_checked(void)
{
    return checked > 0;
}

void kt_modes_before_destroy(void)
{
    if (mode->before_destroy && kt_gate_close()) {
        mode->before_destroy();
        kt_gate_open();
    }
}

void kt_modes_before_shutdown(void)
{
    if (!mode->before_shutdown)
        return;
    kt_gate_enter();
    if (kt_gate_close()) {
        mode->before_shutdown();
        kt_gate_open();
    }
    kt_gate_leave();
}

void kt_modes_report(void)
{
    if (mode->report)
        mode->report();
    kt_modes_flush();
}
