#include "tools/analysis/diagnosis.h"

#include <stdlib.h>

#include "common/config/run_folder.h"
#include "common/store/capture_file.h"
#include "tools/analysis/traced_argument.h"

/* Only the newest so many unfinished launches have their pointers checked. Arguments are slow to
 * read, and a GPU's queues hold far fewer launches than this. */
#define CHECKED_LAUNCHES 100000

const char *kt_failure_kind_name(enum kt_failure_kind cause)
{
    static const char *const names[] = { "none", "killed", "hang", "nan", "fault" };
    return names[cause];
}

/* Keeps the first KT_STALE_LIMIT. A declared pointer goes ahead of those that were found in
 * structs, because it is the stronger evidence. */
static int add_stale(struct kt_diagnosis *d, const struct kt_stale_pointer *stale,
                     struct kt_error *err)
{
    size_t place = d->stale.count;
    d->stale_count++;
    while (stale->declared && place && !d->stale.items[place - 1].declared)
        place--;
    if (place == KT_STALE_LIMIT)
        return 0;
    if (d->stale.count < KT_STALE_LIMIT && !KT_PUSH(d->stale))
        return kt_no_memory(err);
    memmove(d->stale.items + place + 1, d->stale.items + place,
            (d->stale.count - place - 1) * sizeof(*stale));
    d->stale.items[place] = *stale;
    return 0;
}

static int check_pointers(struct kt_diagnosis *d, const struct kt_freed *freed,
                          const struct kt_launch_row *launch, struct kt_error *err)
{
    static unsigned char bytes[KT_ARGUMENT_LIMIT];
    struct kt_traced_argument argument;
    if (!freed->ranges.count || !launch->argument_size)
        return 0;
    if (kt_trace_arguments(d->trace, launch, bytes, err) < 0)
        return -1;
    for (uint32_t i = 0; kt_traced_argument(d->trace, launch, i, &argument); i++)
        for (uint32_t at = 0; argument.type.form != KT_FORM_NUMBER && at + 8 <= argument.size;
             at += 8) {
            uint64_t address;
            memcpy(&address, bytes + argument.offset + at, sizeof(address));
            const struct kt_free *call = kt_freed_find(freed, address);
            bool declared = argument.type.form == KT_FORM_POINTER || argument.size == 8;
            if (call &&
                add_stale(d, &(struct kt_stale_pointer){ *launch, i, at, declared, address, *call },
                          err) < 0)
                return -1;
        }
    return 0;
}

/* Advances *row through the events that came before a launch, and applies them to `freed`. */
static int follow_events(struct kt_trace *trace, struct kt_freed *freed, uint64_t *row,
                         uint64_t before_launch, struct kt_error *err)
{
    for (; *row < kt_trace_event_count(trace); ++*row) {
        const struct kt_event_row *event = kt_trace_event(trace, *row, err);
        if (event && event->after_launch >= before_launch)
            break;
        if (!event || kt_freed_follow(freed, event, err) < 0)
            return -1;
    }
    return 0;
}

/* Walks the unfinished launches in order, to fill `only_kernel` and to find stale pointers. */
static int check_pending_launches(struct kt_diagnosis *d, struct kt_freed *freed,
                                  struct kt_error *err)
{
    uint64_t event_row = 0, seen = 0;
    for (uint64_t row = d->pending.count ? d->pending.streams.items[0].first_row : 0;
         seen < d->pending.count; row++) {
        const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
        if (!launch)
            return -1;
        if (!kt_pending_launches_contains(&d->pending, launch))
            continue;
        const char *name = kt_trace_kernel_name(d->trace, launch->kernel)->bare;
        if (!seen++)
            d->only_kernel = name;
        else if (d->only_kernel && strcmp(d->only_kernel, name) != 0)
            d->only_kernel = NULL;
        if (d->pending.count - seen >= CHECKED_LAUNCHES)
            d->unchecked++;
        else if (follow_events(d->trace, freed, &event_row, launch->id, err) < 0 ||
                 check_pointers(d, freed, launch, err) < 0)
            return -1;
    }
    return 0;
}

/* Keeps the gravest cause and, within one cause, the earliest launch. */
static void observe_launch(struct kt_diagnosis *d, enum kt_failure_kind cause, uint64_t id,
                           bool waited_for_context)
{
    if (cause > d->cause || (cause == d->cause && id < d->observed_id)) {
        d->cause = cause;
        d->observed_id = id;
        d->waited_for_context = waited_for_context;
    }
}

static void observe_capture(struct kt_diagnosis *d, const struct kt_capture *capture)
{
    const struct kt_capture_info *info = &capture->info;
    bool waited_for_context = !kt_capture_gap(capture, KT_GAP_OVERLAP);
    if (info->outcome == KT_OUTCOME_FAULTED && info->id && d->cause != KT_FAILURE_FAULT) {
        observe_launch(d, KT_FAILURE_FAULT, info->id, waited_for_context);
        d->error = info->error;
    }
    if (info->outcome == KT_OUTCOME_TIMED_OUT && info->id)
        observe_launch(d, KT_FAILURE_HANG, info->id, waited_for_context);
}

/* A capture that cannot be read gives only a warning, because the trace may still show the cause.
 */
static int read_captures(struct kt_diagnosis *d, struct kt_error *err)
{
    KT_EACH (name, d->process->captures) {
        char path[PATH_MAX];
        struct kt_capture_file *file;
        struct kt_error problem;
        if (!kt_process_capture(d->process, kt_run_capture_id(*name), path))
            continue;
        if (kt_capture_file_open(path, &file, &problem) == 0) {
            observe_capture(d, kt_capture_file_capture(file));
            kt_capture_file_close(file);
        } else if (kt_strlist_add(&d->warnings, problem.message, strlen(problem.message)) < 0) {
            return kt_no_memory(err);
        }
    }
    return 0;
}

/* Only findings of NaNs and infinities are used. The capture of a fault or a hang says the same as
 * its finding, and also gives the error and what was waited for. */
static void read_findings(struct kt_diagnosis *d)
{
    KT_EACH (finding, kt_trace_index(d->trace)->findings) {
        if (!finding->launch || !kt_finding_value_name(finding->kind))
            continue;
        /* The first finding stands, until a later one replaces it or is more certain. */
        if (!d->finding || finding->other_launch == d->finding->launch ||
            finding->certainty > d->finding->certainty)
            d->finding = finding;
    }
    if (d->finding)
        observe_launch(d, KT_FAILURE_NAN, d->finding->launch, false);
}

static int blame_row(struct kt_diagnosis *d, uint64_t row, struct kt_error *err)
{
    const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
    if (!launch)
        return -1;
    d->launch = *launch;
    return 0;
}

/* Leaves d->launch empty if the trace lacks the launch's row, as it may after --keep. */
static int find_observed_launch(struct kt_diagnosis *d, struct kt_error *err)
{
    for (uint64_t row = 0; row < kt_trace_launch_count(d->trace); row++) {
        const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
        if (!launch)
            return -1;
        if (launch->id == d->observed_id) {
            d->launch = *launch;
            d->time = launch->call.call_start;
            break;
        }
    }
    return 0;
}

/* The observed launch is looked up first. Its capture waited for earlier launches, which shows
 * that they finished even if they have no GPU times. */
static int read_pending_launches(struct kt_diagnosis *d, struct kt_error *err)
{
    if (d->observed_id && find_observed_launch(d, err) < 0)
        return -1;
    d->pending.faulted_id = d->cause == KT_FAILURE_FAULT ? d->observed_id : 0;
    if (d->launch.id && d->cause != KT_FAILURE_NAN &&
        kt_pending_launches_add_capture_wait(&d->pending, &d->launch, d->waited_for_context, err) <
            0)
        return -1;
    return kt_pending_launches_read(&d->pending, d->trace, err);
}

uint64_t kt_diagnosis_pending_time(const struct kt_diagnosis *d,
                                   const struct kt_pending_stream *stream)
{
    bool timed = kt_trace_index(d->trace)->process.timing && !d->pending.fault.status;
    return timed && d->now > stream->since ? d->now - stream->since : 0;
}

/* Decides the cause from the trace alone, when no capture or finding names a launch. */
static int infer_cause(struct kt_diagnosis *d, uint64_t hang_timeout, struct kt_error *err)
{
    const struct kt_pending_launches *pending = &d->pending;
    enum kt_ending ending = kt_trace_index(d->trace)->process.ending;
    bool cut_short =
        ending == KT_ENDING_DIED || (ending == KT_ENDING_UNKNOWN && !d->process->running);
    const struct kt_pending_stream *stalled = NULL;
    KT_EACH (stream, pending->streams)
        if (!stalled && kt_diagnosis_pending_time(d, stream) >= hang_timeout)
            stalled = stream;

    if (pending->fault.status) {
        d->cause = KT_FAILURE_FAULT;
        d->time = pending->fault.call_end;
        d->error = pending->fault.status;
        if (d->stale.count && d->stale.items[0].declared)
            d->launch = d->stale.items[0].launch;
        return pending->count == 1 ? blame_row(d, pending->streams.items[0].first_row, err) : 0;
    }
    if (stalled && (cut_short || ending == KT_ENDING_UNKNOWN)) {
        d->cause = KT_FAILURE_HANG;
        d->time = stalled->since;
        return blame_row(d, stalled->first_row, err);
    }
    d->cause = cut_short ? KT_FAILURE_KILLED : KT_FAILURE_NONE;
    d->time = d->now;
    return 0;
}

int kt_diagnose(struct kt_diagnosis *d, const struct kt_process_view *process,
                uint64_t hang_timeout, struct kt_error *err)
{
    /* The clock is read first. A long journal takes a while to read, and that time must not count
     * towards a hang. */
    *d = (struct kt_diagnosis){ .process = process, .now = process->running ? kt_wall_clock() : 0 };
    if (kt_trace_open(process->trace, &d->trace, err) < 0 || read_captures(d, err) < 0)
        return -1;
    read_findings(d);
    if (read_pending_launches(d, err) < 0)
        return -1;
    if (kt_trace_index(d->trace)->process.ended)
        d->now = kt_trace_index(d->trace)->process.ended;
    struct kt_freed freed = { 0 };
    int status = check_pending_launches(d, &freed, err);
    free(freed.ranges.items);
    if (status < 0 || d->observed_id)
        return status;
    return infer_cause(d, hang_timeout, err);
}

bool kt_diagnosis_is_proven(const struct kt_diagnosis *d)
{
    return d->observed_id &&
           (d->cause != KT_FAILURE_NAN || d->finding->certainty == KT_CERTAINTY_PROVEN);
}

bool kt_diagnosis_outranks(const struct kt_diagnosis *a, const struct kt_diagnosis *b)
{
    bool a_observed = a->observed_id != 0, b_observed = b->observed_id != 0;
    if (a->cause != b->cause)
        return a->cause > b->cause;
    if (a_observed != b_observed)
        return a_observed;
    return a->time < b->time;
}

void kt_diagnosis_clear(struct kt_diagnosis *d)
{
    kt_pending_launches_clear(&d->pending);
    kt_trace_close(d->trace);
    kt_strlist_free(&d->warnings);
    free(d->stale.items);
    *d = (struct kt_diagnosis){ 0 };
}
