#include "tracer/modes/on_fault.h"

#include <inttypes.h>

#include "tracer/capture/budget.h"
#include "tracer/capture/chunk_files.h"
#include "tracer/capture/staging.h"
#include "tracer/core/findings.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/modes/slow_launch.h"
#include "tracer/modes/watch.h"
#include "tracer/registry/allocations.h"

/* The default limit has no fixed cap, because a snapshot must hold a launch's memory however large
 * that is. */
static uint64_t budget_limit(void)
{
    uint64_t disk = kt_link_channel()->free_at_start;
    return kt_tracer.options.budget ? kt_min(kt_tracer.options.budget, disk) : disk / 2;
}

static int explain_budget(uint64_t bytes, struct kt_error *err)
{
    uint64_t limit = budget_limit();
    const char *origin = "half of the disk's free space; -o names another disk";
    if (kt_tracer.options.budget == limit)
        origin = "--budget";
    else if (kt_tracer.options.budget)
        origin = "the disk's free space; -o names another disk";
    return kt_fail_unavailable(err, "--on-fault needs room for %s more, within %s (%s)",
                               kt_size_text(bytes).text, kt_size_text(limit).text, origin);
}

/* The reserve is small because the disk may still hold files that the snapshot has evicted. */
const struct kt_budget_policy kt_snapshot_budget = { .limit = budget_limit,
                                                     .reserve_divisor = 16,
                                                     .explain = explain_budget };

static void start(void)
{
    kt_budget_set_policy(&kt_snapshot_budget);
}

/* It is added up again only when the allocations have changed. */
uint64_t kt_snapshot_live_memory(void)
{
    static struct kt_allocation_list allocations;
    static uint64_t live, version;
    kt_allocations_refresh(&allocations);
    if (allocations.version != version) {
        version = allocations.version;
        live = 0;
        KT_EACH (allocation, allocations)
            live += allocation->size;
    }
    return live;
}

static int save_inputs(struct kt_capture_session *session, struct kt_error *err)
{
    if (kt_capture_session_describe(session, err) < 0)
        return -1;
    return kt_capture_session_save_inputs(session, err);
}

static int take_snapshot(struct kt_capture_session *session, struct kt_error *err)
{
    /* The current chunks fit in the size of the live memory. The room is twice that, because their
     * files also hold outdated chunks. */
    uint64_t room = kt_max(2 * kt_snapshot_live_memory(), KT_LEAST_SNAPSHOT_ROOM);
    /* Whatever --budget allows, new files need disk space while old ones are being removed. */
    room = kt_min(room, kt_link_channel()->free_at_start / 2);
    if (kt_budget_used() >= room + room / 8)
        kt_chunk_files_forget(room);
    kt_chunk_files_share(kt_min(room, kt_budget_left()));
    int status = save_inputs(session, err);
    if (status == 0 || !kt_budget_is_spent())
        return status;
    /* The launch's inputs may still fit once all else is removed, in files of their exact size. */
    kt_chunk_files_forget(0);
    kt_chunk_files_share(0);
    kt_capture_clear(&session->capture);
    return save_inputs(session, err);
}

/* The mode's state in a context is an event, for following a slow launch. */
static int prepare_context(struct kt_context *context, struct kt_error *err)
{
    CUevent event;
    if (KT_CU(err, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    context->mode_state = event;
    return 0;
}

static void stop_early(const struct kt_capture_session *session, const struct kt_error *err)
{
    const struct kt_launch *launch = &session->launch;
    struct kt_finding_row row = { .launch = launch->id,
                                  .kind = KT_FINDING_STOPPED,
                                  .certainty = KT_CERTAINTY_PROVEN };
    kt_watch_stop();
    if (session->failed_before)
        kt_findings_report(row, "launch %" PRIu64 " (%.200s) was not watched: %s", launch->id,
                           launch->kernel->name_entry->name.label, err->message);
    else
        kt_findings_report(row, "%s: launches from %" PRIu64 " on are traced, but not watched",
                           err->message, launch->id);
}

static bool before_launch(struct kt_capture_session *session)
{
    struct kt_error err;
    if (kt_slow_launch_is_pending())
        kt_slow_launch_check(&session->launch);
    if (kt_slow_launch_is_pending()) {
        kt_watch_refuse_launch(&session->launch,
                               "a launch that had outlasted --wait was still running");
        return false;
    }
    if (kt_watch_has_found() && kt_tracer.options.kill)
        kt_tracer.stop_application();
    if (!kt_watch_is_running())
        return false;
    if (take_snapshot(session, &err) == 0)
        return true;
    if (session->failed_before || kt_budget_is_spent())
        stop_early(session, &err);
    else if (kt_tracer.active)
        kt_watch_refuse_launch(&session->launch, err.message);
    return false;
}

static int after_launch(struct kt_capture_session *session, struct kt_error *err)
{
    const struct kt_capture_info *info = &session->capture.info;
    if (kt_capture_session_await_launch(session, err) < 0) {
        kt_capture_add_gap(&session->capture, KT_GAP_OUTPUTS, "%s", err->message);
        int status = kt_slow_launch_begin(session, session->context->mode_state, err);
        if (kt_tracer.options.kill)
            kt_slow_launch_conclude();
        return status;
    }
    if (info->outcome != KT_OUTCOME_FAULTED)
        return 0;
    kt_watch_stop_at_finding();
    bool alone = kt_capture_session_ran_alone(session);
    struct kt_finding_row row = {
        .launch = info->id,
        .kind = KT_FINDING_FAULT,
        .certainty = alone ? KT_CERTAINTY_PROVEN : KT_CERTAINTY_SUSPECTED,
    };
    /* The finding is reported first, so that it stands even if the capture cannot be saved. */
    kt_findings_report(row, "launch %" PRIu64 " (%.200s) failed with %s; capturing its inputs%s",
                       info->id, session->launch.kernel->name_entry->name.label, info->error_name,
                       alone ? "" : "; other work may have overlapped it, so it is only a suspect");
    return kt_staging_publish(&session->capture, err);
}

static void before_destroy(void)
{
    if (kt_slow_launch_is_pending())
        kt_slow_launch_poll();
}

static void before_shutdown(void)
{
    if (kt_slow_launch_is_pending())
        kt_slow_launch_conclude();
}

const struct kt_mode kt_on_fault_mode = {
    .start = start,
    .prepare_context = prepare_context,
    .wants_more = kt_watch_is_running,
    .refuse_launch = kt_watch_refuse_launch,
    .before_launch = before_launch,
    .after_launch = after_launch,
    .finish_launch = kt_watch_finish_launch,
    .is_complete = kt_watch_has_found,
    .has_found = kt_watch_has_found,
    .before_destroy = before_destroy,
    .before_shutdown = before_shutdown,
};
