#include "tools/analysis/diagnosis.h"

#include <stdlib.h>

#include "common/store/check_file.h"

const char *kt_failure_kind_name(enum kt_failure_kind cause)
{
    static const char *const names[] = { "none",          "unknown", "killed",
                                         "hang",          "inf",     "nan",
                                         "uninitialised", "race",    "use-after-free",
                                         "overrun",       "fault" };
    return names[cause];
}

const char *kt_blind_spot_text(enum kt_blind_spot blind_spot)
{
    static const char *const texts[] = {
        [KT_BLIND_NOTHING_CHECKED] = "no selected launch was checked",
        [KT_BLIND_WATCH_STOPPED] = "watching stopped early",
        [KT_BLIND_CHECK_INCOMPLETE] = "the check is incomplete",
        [KT_BLIND_ROWS_DROPPED] = "launches and events were lost from the trace",
        [KT_BLIND_RECORDING_STOPPED] = "recording stopped before the end of the process",
        [KT_BLIND_UNTRACED] = "a process could not be traced",
        [KT_BLIND_UNREADABLE] = "the trace of a process cannot be read",
    };
    return texts[blind_spot];
}

static enum kt_blind_spot find_blind_spot(const struct kt_diagnosis *d)
{
    const struct kt_trace_index *index = kt_trace_index(d->trace);
    if (index->process.ending == KT_ENDING_UNTRACED)
        return KT_BLIND_UNTRACED;
    if (index->process.dropped)
        return KT_BLIND_ROWS_DROPPED;
    if (index->process.ending == KT_ENDING_UNKNOWN && !d->process->running)
        return KT_BLIND_RECORDING_STOPPED;
    KT_EACH (finding, index->findings)
        if (finding->kind == KT_FINDING_STOPPED)
            return KT_BLIND_WATCH_STOPPED;
    if (index->watch.stopped)
        return KT_BLIND_WATCH_STOPPED;
    if (index->watch.mode != KT_WATCH_NOTHING && !index->watch.checked)
        return KT_BLIND_NOTHING_CHECKED;
    return KT_BLIND_NONE;
}

static enum kt_failure_kind cause_of(enum kt_finding_kind kind)
{
    static const enum kt_failure_kind causes[] = {
        [KT_FINDING_FAULT] = KT_FAILURE_FAULT,    [KT_FINDING_HANG] = KT_FAILURE_HANG,
        [KT_FINDING_NAN] = KT_FAILURE_NAN,        [KT_FINDING_INF] = KT_FAILURE_INF,
        [KT_FINDING_NAN_OR_INF] = KT_FAILURE_NAN,
    };
    return causes[kind];
}

/* A fault that a call reported outranks a launch that was slow, and a mere suspicion of a NaN. A
 * proven NaN stands, because it may well have led to the fault. */
static void choose_observation(struct kt_diagnosis *d)
{
    if (!d->observations.count)
        return;
    const struct kt_observation *best = d->observations.items;
    enum kt_failure_kind cause = cause_of(best->finding.kind);
    if (d->pending.fault.status && cause != KT_FAILURE_FAULT &&
        (cause == KT_FAILURE_HANG || best->finding.certainty != KT_CERTAINTY_PROVEN))
        return;
    d->observed = best;
    d->cause = cause;
    d->launch = best->launch;
    d->time = best->launch.call.call_start;
    if (cause == KT_FAILURE_FAULT) {
        d->error = best->error ? best->error : d->pending.fault.status;
        d->pending.faulted_id = best->finding.launch;
    }
}

/* A capture waited for earlier launches, which shows that they finished even if they have no GPU
 * times. */
static int collect_pending_launches(struct kt_diagnosis *d, struct kt_error *err)
{
    KT_EACH (item, d->observations)
        if (item->waited && item->launch.id &&
            kt_pending_launches_add_capture_wait(&d->pending, &item->launch,
                                                 item->waited_for_context, err) < 0)
            return -1;
    return kt_pending_launches_collect(&d->pending, d->trace, err);
}

static int find_only_kernel(struct kt_diagnosis *d, struct kt_error *err)
{
    /* The kernels of an unfinished conditional body are suspects too, and have no names here. */
    if (d->pending.conditionals.count)
        return 0;
    uint64_t row = d->pending.count ? d->pending.streams.items[0].first_row : 0;
    for (uint64_t seen = 0; seen < d->pending.count; row++) {
        const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
        if (!launch)
            return -1;
        if (!kt_pending_launches_contains(&d->pending, launch))
            continue;
        const char *name = kt_trace_kernel_name(d->trace, launch->kernel)->bare;
        if (seen++ && strcmp(d->only_kernel, name) != 0) {
            d->only_kernel = NULL;
            break;
        }
        d->only_kernel = name;
    }
    return 0;
}

static int blame_row(struct kt_diagnosis *d, uint64_t row, struct kt_error *err)
{
    const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
    if (!launch)
        return -1;
    d->launch = *launch;
    return 0;
}

uint64_t kt_diagnosis_pending_time(const struct kt_diagnosis *d,
                                   const struct kt_pending_stream *stream)
{
    bool timed = kt_trace_index(d->trace)->process.timing && !d->pending.fault.status;
    return timed && d->now > stream->since ? d->now - stream->since : 0;
}

bool kt_diagnosis_is_live(const struct kt_diagnosis *d)
{
    return d->process->running && kt_trace_index(d->trace)->process.ending == KT_ENDING_UNKNOWN;
}

bool kt_diagnosis_may_hide_hang(const struct kt_diagnosis *d)
{
    const struct kt_process *process = &kt_trace_index(d->trace)->process;
    return !process->timing && d->pending.count && process->ending == KT_ENDING_UNKNOWN;
}

bool kt_diagnosis_may_have_moved(const struct kt_diagnosis *d, enum kt_memory memory)
{
    const uint32_t movable = 1U << KT_MEMORY_POOL | 1U << KT_MEMORY_VMM | 1U << KT_MEMORY_MANAGED;
    enum kt_watch mode = kt_trace_index(d->trace)->watch.mode;
    bool selected = mode != KT_WATCH_NOTHING || kt_process_was_captured(d->process);
    bool matters = mode == KT_WATCH_FAULTS || mode == KT_WATCH_CHECKPOINTS ||
                   (selected && d->cause == KT_FAILURE_FAULT);
    return matters && (d->pending.allocators & movable) >> memory & 1;
}

const struct kt_stale_pointer *kt_diagnosis_stale_cause(const struct kt_diagnosis *d)
{
    const struct kt_stale_pointer *first = d->stale.count ? d->stale.items : NULL;
    bool inferred_fault = d->cause == KT_FAILURE_FAULT && !d->observed;
    return inferred_fault && first && first->pointer.declared && first->pending ? first : NULL;
}

static int infer_fault(struct kt_diagnosis *d, struct kt_error *err)
{
    const struct kt_pending_launches *pending = &d->pending;
    d->cause = KT_FAILURE_FAULT;
    d->time = pending->fault.call_end;
    d->error = pending->fault.status;
    const struct kt_stale_pointer *stale = kt_diagnosis_stale_cause(d);
    if (stale)
        d->launch = stale->launch;
    return pending->count == 1 && !pending->conditionals.count
               ? blame_row(d, pending->streams.items[0].first_row, err)
               : 0;
}

/* Like an older launch, an older conditional node can hold a launch back from any stream. */
static int infer_hang(struct kt_diagnosis *d, const struct kt_pending_stream *stream,
                      struct kt_error *err)
{
    d->cause = KT_FAILURE_HANG;
    d->time = stream->since;
    if (blame_row(d, stream->first_row, err) < 0)
        return -1;
    if (d->pending.conditionals.count &&
        d->pending.conditionals.items[0].after_launch < d->launch.id)
        d->launch = (struct kt_launch_row){ 0 };
    return 0;
}

bool kt_diagnosis_suspects_hung_body(const struct kt_diagnosis *d)
{
    return d->cause == KT_FAILURE_HANG && !d->observed && !d->launch.id;
}

/* Decides the cause from the trace alone, when no capture or finding gives it. */
static int infer_cause(struct kt_diagnosis *d, uint64_t hang_timeout, struct kt_error *err)
{
    enum kt_ending ending = kt_trace_index(d->trace)->process.ending;
    if (d->pending.fault.status)
        return infer_fault(d, err);
    KT_EACH (stream, d->pending.streams)
        if ((ending == KT_ENDING_DIED || ending == KT_ENDING_UNKNOWN) &&
            kt_diagnosis_pending_time(d, stream) >= hang_timeout)
            return infer_hang(d, stream, err);
    d->time = d->now;
    if (ending == KT_ENDING_DIED)
        d->cause = KT_FAILURE_KILLED;
    else if (d->blind_spot != KT_BLIND_NONE)
        d->cause = KT_FAILURE_UNKNOWN;
    return 0;
}

int kt_diagnose(struct kt_diagnosis *d, const struct kt_process_view *process,
                uint64_t hang_timeout, struct kt_error *err)
{
    /* The clock is read first. A long journal takes a while to read, and that time must not count
     * towards a hang. */
    *d = (struct kt_diagnosis){ .process = process, .now = process->running ? kt_wall_clock() : 0 };
    if (kt_trace_open(process->trace, &d->trace, err) < 0 ||
        kt_pending_launches_read(&d->pending, d->trace, err) < 0 ||
        kt_observations_read(&d->observations, process, d->trace, &d->pending, err) < 0)
        return -1;
    const struct kt_trace_index *index = kt_trace_index(d->trace);
    if (index->process.ended)
        d->now = index->process.ended;
    KT_EACH (finding, index->findings)
        if (finding->kind == KT_FINDING_UNWATCHED)
            d->unwatched += finding->count;
    d->blind_spot = find_blind_spot(d);
    choose_observation(d);
    if (collect_pending_launches(d, err) < 0 || find_only_kernel(d, err) < 0 ||
        kt_stale_pointers_find(&d->stale, d->trace, &d->pending, err) < 0)
        return -1;
    return d->observed ? 0 : infer_cause(d, hang_timeout, err);
}

/* The check's replay may fault for reasons of its own, so its launch is blamed only if the
 * application had the same fault while that launch was unfinished. */
static int observe_replayed_fault(struct kt_diagnosis *d, struct kt_error *err)
{
    const struct kt_check_summary *summary = &d->checked.result.summary;
    struct kt_launch_row launch = { 0 };
    if (d->observed || !summary->faulted_launch || summary->error != d->error)
        return 0;
    if (kt_trace_find_launch(d->trace, summary->faulted_launch, &launch, err) < 0)
        return -1;
    if (!launch.id || !kt_pending_launches_contains(&d->pending, &launch))
        return 0;
    if (!(d->observed = kt_observations_add_replayed_fault(&d->observations, &launch, d->error)))
        return kt_no_memory(err);
    d->launch = launch;
    d->time = launch.call.call_start;
    return 0;
}

int kt_diagnosis_add_check(struct kt_diagnosis *d, const struct kt_suppressions *suppressions,
                           struct kt_error *err)
{
    const struct kt_check_summary *summary = &d->checked.result.summary;
    const struct kt_check_side *launch, *other;
    kt_checked_read(&d->checked, d->process->folder, suppressions);
    if (!d->checked.is_wanted)
        return 0;
    d->unwatched += summary->unchecked_launches;
    if (summary->incomplete[0])
        d->blind_spot = kt_max(d->blind_spot, KT_BLIND_CHECK_INCOMPLETE);
    else if (summary->launches == summary->unchecked_launches)
        d->blind_spot = kt_max(d->blind_spot, KT_BLIND_NOTHING_CHECKED);
    if (d->cause == KT_FAILURE_NONE && d->blind_spot != KT_BLIND_NONE)
        d->cause = KT_FAILURE_UNKNOWN;
    if (d->cause == KT_FAILURE_FAULT)
        return observe_replayed_fault(d, err);
    if (!(d->bug = kt_checked_worst(&d->checked)))
        return 0;
    d->cause = KT_FAILURE_UNINITIALISED + d->bug->kind;
    d->observed = NULL;
    d->launch = (struct kt_launch_row){ 0 };
    kt_checked_launches(&d->checked, d->bug, &launch, &other);
    if (launch && kt_trace_find_launch(d->trace, launch->launch, &d->launch, err) < 0)
        return -1;
    d->time = d->launch.call.call_start;
    return 0;
}

bool kt_diagnosis_is_proven(const struct kt_diagnosis *d)
{
    if (d->bug)
        return d->bug->certainty == KT_CERTAINTY_PROVEN;
    return d->observed && d->observed->finding.certainty == KT_CERTAINTY_PROVEN;
}

/* A process that checked nothing, such as a launcher, must not spoil the all-clear of one that did.
 * It still outranks a process that was not watched at all. */
static int rank_without_failure(const struct kt_diagnosis *d)
{
    if (d->blind_spot > KT_BLIND_NOTHING_CHECKED)
        return 3;
    if (kt_trace_index(d->trace)->watch.checked || d->checked.result.summary.launches)
        return 2;
    return d->blind_spot == KT_BLIND_NOTHING_CHECKED ? 1 : 0;
}

bool kt_diagnosis_outranks(const struct kt_diagnosis *a, const struct kt_diagnosis *b)
{
    if (a->cause <= KT_FAILURE_UNKNOWN && b->cause <= KT_FAILURE_UNKNOWN)
        return rank_without_failure(a) > rank_without_failure(b);
    if (a->cause != b->cause)
        return a->cause > b->cause;
    if (kt_diagnosis_is_proven(a) != kt_diagnosis_is_proven(b))
        return kt_diagnosis_is_proven(a);
    if (!a->observed != !b->observed)
        return a->observed != NULL;
    return a->time < b->time;
}

void kt_diagnosis_clear(struct kt_diagnosis *d)
{
    kt_pending_launches_clear(&d->pending);
    kt_observations_clear(&d->observations);
    kt_check_result_clear(&d->checked.result);
    kt_trace_close(d->trace);
    free(d->stale.items);
    *d = (struct kt_diagnosis){ 0 };
}
