#include "tools/analysis/diagnosis.h"

#include <stdlib.h>

#include "common/store/capture_file.h"
#include "common/util/log.h"
#include "tools/output/describe.h"

/* Arguments are slow to read, and a GPU's queues hold far fewer launches than this. */
#define CHECKED_LAUNCHES 100000

const char *kt_failure_kind_name(enum kt_failure_kind cause)
{
    static const char *const names[] = { "none", "killed", "hang", "nan", "fault" };
    return names[cause];
}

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

static int examine_backlog(struct kt_diagnosis *d, struct kt_freed *freed, struct kt_error *err)
{
    uint64_t event_row = 0, seen = 0;
    for (uint64_t row = d->backlog.count ? d->backlog.queues.items[0].first_row : 0;
         seen < d->backlog.count; row++) {
        const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
        if (!launch)
            return -1;
        if (!kt_pending_launches_holds(&d->backlog, launch))
            continue;
        const char *name = kt_trace_kernel_name(d->trace, launch->kernel)->bare;
        if (!seen++)
            d->only_kernel = name;
        else if (d->only_kernel && strcmp(d->only_kernel, name) != 0)
            d->only_kernel = NULL;
        if (d->backlog.count - seen >= CHECKED_LAUNCHES)
            d->unchecked++;
        else if (follow_events(d->trace, freed, &event_row, launch->id, err) < 0 ||
                 check_pointers(d, freed, launch, err) < 0)
            return -1;
    }
    return 0;
}

static void catch_launch(struct kt_diagnosis *d, enum kt_failure_kind cause, uint64_t id,
                         bool alone)
{
    if (cause > d->cause || (cause == d->cause && id < d->caught)) {
        d->cause = cause;
        d->caught = id;
        d->alone = alone;
    }
}

static void read_captures(struct kt_diagnosis *d)
{
    KT_EACH (name, d->process->captures) {
        char path[PATH_MAX];
        struct kt_capture_file *file;
        struct kt_error err;
        if (!kt_process_capture(d->process, kt_run_capture_id(*name), path))
            continue;
        if (kt_capture_file_open(path, &file, &err) < 0) {
            kt_log("warning: %s", err.message);
            continue;
        }
        const struct kt_capture *capture = kt_capture_file_capture(file);
        const struct kt_capture_info *info = &capture->info;
        bool alone = !kt_capture_gap(capture, KT_GAP_OVERLAP);
        if (info->outcome == KT_OUTCOME_FAULTED && info->id && d->cause != KT_FAILURE_FAULT) {
            catch_launch(d, KT_FAILURE_FAULT, info->id, alone);
            d->error = info->error;
        }
        if (info->outcome == KT_OUTCOME_TIMED_OUT && info->id)
            catch_launch(d, KT_FAILURE_HANG, info->id, alone);
        kt_capture_file_close(file);
    }
}

static void read_findings(struct kt_diagnosis *d)
{
    KT_EACH (finding, kt_trace_index(d->trace)->findings) {
        if (!finding->launch || !kt_finding_value_name(finding->kind))
            continue;
        catch_launch(d, KT_FAILURE_NAN, finding->launch, false);
        if (!d->finding || d->caught == finding->launch)
            d->finding = finding;
    }
}

static int choose_row(struct kt_diagnosis *d, uint64_t row, struct kt_error *err)
{
    const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
    if (!launch)
        return -1;
    d->launch = *launch;
    return 0;
}

/* The trace may have dropped it. */
static int choose_caught(struct kt_diagnosis *d, struct kt_error *err)
{
    for (uint64_t row = 0; row < kt_trace_launch_count(d->trace); row++) {
        const struct kt_launch_row *launch = kt_trace_launch(d->trace, row, err);
        if (!launch)
            return -1;
        if (launch->id == d->caught) {
            d->launch = *launch;
            d->time = launch->call.call_start;
            break;
        }
    }
    return 0;
}

/* A caught launch comes first, because its capture clears the launches before it. */
static int read_backlog(struct kt_diagnosis *d, struct kt_error *err)
{
    if (d->caught && choose_caught(d, err) < 0)
        return -1;
    d->backlog.guilty = d->cause == KT_FAILURE_FAULT ? d->caught : 0;
    if (d->launch.id && d->cause != KT_FAILURE_NAN &&
        kt_pending_launches_note_capture(&d->backlog, &d->launch, d->alone, err) < 0)
        return -1;
    return kt_pending_launches_read(&d->backlog, d->trace, err);
}

uint64_t kt_diagnosis_pending(const struct kt_diagnosis *d, const struct kt_queue *queue)
{
    bool timed = kt_trace_index(d->trace)->process.timing && !d->backlog.fault.status;
    return timed && d->now > queue->since ? d->now - queue->since : 0;
}

static int weigh_suspects(struct kt_diagnosis *d, uint64_t patience, struct kt_error *err)
{
    const struct kt_pending_launches *backlog = &d->backlog;
    enum kt_ending ending = kt_trace_index(d->trace)->process.ending;
    bool cut_short =
        ending == KT_ENDING_DIED || (ending == KT_ENDING_UNKNOWN && !d->process->running);
    const struct kt_queue *stalled = NULL;
    KT_EACH (queue, backlog->queues)
        if (!stalled && kt_diagnosis_pending(d, queue) >= patience)
            stalled = queue;

    if (backlog->fault.status) {
        d->cause = KT_FAILURE_FAULT;
        d->time = backlog->fault.call_end;
        d->error = backlog->fault.status;
        if (d->stale.count && d->stale.items[0].declared)
            d->launch = d->stale.items[0].launch;
        return backlog->count == 1 ? choose_row(d, backlog->queues.items[0].first_row, err) : 0;
    }
    if (stalled && (cut_short || ending == KT_ENDING_UNKNOWN)) {
        d->cause = KT_FAILURE_HANG;
        d->time = stalled->since;
        return choose_row(d, stalled->first_row, err);
    }
    d->cause = cut_short ? KT_FAILURE_KILLED : KT_FAILURE_NONE;
    d->time = d->now;
    return 0;
}

int kt_diagnose(struct kt_diagnosis *d, const struct kt_process_view *process, uint64_t patience,
                struct kt_error *err)
{
    /* The clock first: a long journal takes a while to read, and launches do not age meanwhile. */
    *d = (struct kt_diagnosis){ .process = process, .now = process->running ? kt_wall_clock() : 0 };
    if (kt_trace_open(process->trace, &d->trace, err) < 0)
        return -1;
    read_captures(d);
    read_findings(d);
    if (read_backlog(d, err) < 0)
        return -1;
    if (kt_trace_index(d->trace)->process.ended)
        d->now = kt_trace_index(d->trace)->process.ended;
    struct kt_freed freed = { 0 };
    int status = examine_backlog(d, &freed, err);
    free(freed.ranges.items);
    return status < 0 || d->caught ? status : weigh_suspects(d, patience, err);
}

bool kt_diagnosis_is_proven(const struct kt_diagnosis *d)
{
    return d->caught &&
           (d->cause != KT_FAILURE_NAN || d->finding->certainty == KT_CERTAINTY_PROVEN);
}

void kt_diagnosis_clear(struct kt_diagnosis *d)
{
    kt_pending_launches_clear(&d->backlog);
    kt_trace_close(d->trace);
    free(d->stale.items);
    *d = (struct kt_diagnosis){ 0 };
}
