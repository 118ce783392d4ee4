#include "tracer/modes/slow_launch.h"

#include <inttypes.h>
#include <stdio.h>

#include "tracer/capture/staging.h"
#include "tracer/core/findings.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/watch.h"
#include "tracer/registry/streams.h"

/* The next launch on the same stream waits for this many times --wait. */
#define FURTHER_WAITS 4
/* A kernel that waits for later work costs the program --wait each time. Watching stops after this
 * many slow launches, so that such a program still gets to its end. */
#define SLOW_LIMIT 16

#define HANG_TEXT "launch %" PRIu64 " (%.200s) was still running after --wait; capturing its inputs"

static struct {
    struct kt_capture capture;
    const char *kernel;
    const struct kt_context *context;
    CUstream stream;
    CUevent done;
    uint64_t last_launch; /* the id of the latest launch when it was found to be slow */
    bool ran_alone;
} slow;
static atomic_bool pending;
static unsigned slow_count;
static bool waited_in_vain;

static uint64_t last_launch_id(void)
{
    kt_link_lock();
    uint64_t id = kt_link_last_launch_id();
    kt_link_unlock();
    return id;
}

int kt_slow_launch_begin(struct kt_capture_session *session, CUevent done, struct kt_error *err)
{
    const struct kt_launch *launch = &session->launch;
    struct kt_finding_row row = { .launch = launch->id,
                                  .kind = KT_FINDING_HANG,
                                  .certainty = KT_CERTAINTY_PROVEN };
    slow.ran_alone = kt_capture_session_ran_alone(session);
    slow.capture = session->capture;
    session->capture = (struct kt_capture){ 0 };
    slow.kernel = launch->kernel->name_entry->name.label;
    slow.context = session->context;
    slow.stream = launch->config.hStream;
    slow.done = done;
    slow.last_launch = last_launch_id();
    slow_count++;
    pending = true;
    kt_cu.cuEventRecord(done, slow.stream);
    snprintf(row.text, sizeof(row.text), HANG_TEXT, launch->id, slow.kernel);
    kt_findings_store(&row);
    kt_note("launch %" PRIu64
            " (%.200s) has outlasted --wait, so its inputs are captured in case it hangs",
            launch->id, slow.kernel);
    return kt_staging_publish(&slow.capture, err);
}

bool kt_slow_launch_is_pending(void)
{
    return pending;
}

/* Takes the provisional finding back, since the caller has a final one or none. */
static void stop_following(void)
{
    kt_findings_withdraw(KT_FINDING_HANG, slow.capture.info.id);
    pending = false;
}

static void report_finish(void)
{
    uint64_t id = slow.capture.info.id;
    kt_staging_retract();
    kt_note("launch %" PRIu64
            " (%.200s) has finished, so it was no hang, and its capture is dropped",
            id, slow.kernel);
    if (slow_count < SLOW_LIMIT)
        return;
    kt_watch_stop();
    kt_findings_report((struct kt_finding_row){ .launch = id,
                                                .kind = KT_FINDING_STOPPED,
                                                .certainty = KT_CERTAINTY_PROVEN },
                       "%d launches outlasted --wait and then finished, so later ones are not "
                       "watched; raise --wait, or leave out a kernel that waits for other work",
                       SLOW_LIMIT);
}

/* The slow launch is to blame only if no other has been made since. */
static void report_fault(CUresult error, uint64_t last_launch)
{
    struct kt_capture_info *info = &slow.capture.info;
    const char *name = kt_driver_error_name(error);
    struct kt_finding_row row = { .launch = info->id,
                                  .kind = KT_FINDING_FAULT,
                                  .certainty = KT_CERTAINTY_PROVEN };
    struct kt_error err;
    if (!slow.ran_alone || last_launch > slow.last_launch) {
        row.kind = KT_FINDING_STOPPED;
        kt_staging_retract();
        kt_watch_stop();
        kt_findings_report(row,
                           "launch %" PRIu64
                           " (%.200s), or one that went unwatched while it ran, failed with %s; "
                           "with a longer --wait, ktrace can tell which",
                           info->id, slow.kernel, name);
        return;
    }
    kt_watch_stop_at_finding();
    kt_findings_report(row, "launch %" PRIu64 " (%.200s) failed with %s; capturing its inputs",
                       info->id, slow.kernel, name);
    info->outcome = KT_OUTCOME_FAULTED;
    info->error = (int32_t)error;
    snprintf(info->error_name, sizeof(info->error_name), "%s", name);
    size_t kept = 0;
    KT_EACH (gap, slow.capture.gaps)
        if (gap->kind != KT_GAP_OUTPUTS)
            slow.capture.gaps.items[kept++] = *gap;
    slow.capture.gaps.count = kept;
    if (kt_staging_publish(&slow.capture, &err) < 0)
        kt_warn("the guilty launch could not be captured: %s", err.message);
}

/* Destroying a context ends its work and its event. The launch may have finished, faulted or been
 * cut short, so its capture stays. */
static void report_lost_context(void)
{
    stop_following();
    kt_watch_stop_at_finding();
    kt_findings_report((struct kt_finding_row){ .launch = slow.capture.info.id,
                                                .kind = KT_FINDING_HANG,
                                                .certainty = KT_CERTAINTY_SUSPECTED },
                       "launch %" PRIu64
                       " (%.200s) outlasted --wait, and its context was destroyed before it was "
                       "seen to end; capturing its inputs",
                       slow.capture.info.id, slow.kernel);
    kt_capture_clear(&slow.capture);
}

/* `last_launch` is the id of the latest launch that may have reached the GPU. */
static void check(uint64_t limit, uint64_t last_launch)
{
    if (!slow.context->handle) {
        report_lost_context();
        return;
    }
    CUstreamCaptureMode mode = kt_stream_capture_relax_mode();
    CUresult result = kt_driver_await(slow.done, limit);
    kt_stream_capture_restore_mode(mode);
    if (result == CUDA_ERROR_NOT_READY || result == CUDA_ERROR_DEINITIALIZED)
        return;
    stop_following();
    if (result == CUDA_SUCCESS)
        report_finish();
    else
        report_fault(result, last_launch);
    kt_capture_clear(&slow.capture);
}

void kt_slow_launch_check(const struct kt_launch *next)
{
    /* The slow launch may be waiting for something that the program does only after `next`. Once a
     * wait has been in vain, no other is tried. */
    bool wait = next->config.hStream == slow.stream && !waited_in_vain;
    uint64_t last_launch = last_launch_id();
    check(wait ? FURTHER_WAITS * kt_tracer.options.wait : 0,
          last_launch == next->id ? last_launch - 1 : last_launch);
    if (wait && pending)
        waited_in_vain = true;
}

void kt_slow_launch_poll(void)
{
    check(0, last_launch_id());
}

void kt_slow_launch_conclude(void)
{
    kt_slow_launch_poll();
    if (!pending)
        return;
    stop_following();
    kt_watch_stop_at_finding();
    kt_findings_report((struct kt_finding_row){ .launch = slow.capture.info.id,
                                                .kind = KT_FINDING_HANG,
                                                .certainty = KT_CERTAINTY_PROVEN },
                       HANG_TEXT, slow.capture.info.id, slow.kernel);
    kt_capture_clear(&slow.capture);
}
