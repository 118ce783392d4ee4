#include "tools/analysis/observations.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/store/capture_file.h"
#include "common/util/map.h"
#include "tools/analysis/cuda_errors.h"

#define DEINITIALIZED 4
#define CONTEXT_IS_DESTROYED 709

static int read_findings(struct kt_observations *list, const struct kt_process_view *process,
                         const struct kt_trace *trace, struct kt_error *err)
{
    char path[PATH_MAX];
    KT_EACH (finding, kt_trace_index(trace)->findings) {
        if (!finding->launch || !kt_finding_blames(finding->kind))
            continue;
        KT_EACH (earlier, *list)
            if (earlier->finding.launch == finding->other_launch)
                earlier->replaced = true;
        struct kt_observation *item = KT_PUSH(*list);
        if (!item)
            return kt_no_memory(err);
        item->finding = *finding;
        item->captured = kt_process_capture(process, finding->launch, path);
    }
    return 0;
}

static struct kt_observation *observation_of(struct kt_observations *list,
                                             const struct kt_capture_info *info)
{
    enum kt_finding_kind kind =
        info->outcome == KT_OUTCOME_FAULTED ? KT_FINDING_FAULT : KT_FINDING_HANG;
    KT_EACH (item, *list)
        if (item->finding.launch == info->id && item->finding.kind == kind)
            return item;
    struct kt_observation *item = KT_PUSH(*list);
    if (!item)
        return NULL;
    item->finding = (struct kt_finding_row){ .launch = info->id,
                                             .kind = kind,
                                             .certainty = KT_CERTAINTY_PROVEN };
    snprintf(item->finding.text, sizeof(item->finding.text), "launch %" PRIu64 " %s%s", info->id,
             kind == KT_FINDING_FAULT ? "failed with " : "was still running after --wait",
             kind == KT_FINDING_FAULT ? kt_status_text(info->error).text : "");
    return item;
}

static void word_replayed_fault(struct kt_observation *item)
{
    snprintf(item->finding.text, sizeof(item->finding.text),
             "launch %" PRIu64 " failed with %s in a replay", item->finding.launch,
             kt_status_text(item->error).text);
}

const struct kt_observation *kt_observations_add_replayed_fault(struct kt_observations *list,
                                                                const struct kt_launch_row *launch,
                                                                int32_t error)
{
    struct kt_observation *item = KT_PUSH(*list);
    if (!item)
        return NULL;
    *item = (struct kt_observation){ .finding = { .launch = launch->id,
                                                  .kind = KT_FINDING_FAULT,
                                                  .certainty = KT_CERTAINTY_PROVEN },
                                     .launch = *launch,
                                     .error = error,
                                     .is_from_replay = true };
    word_replayed_fault(item);
    return item;
}

static int add_capture(struct kt_observations *list, const struct kt_capture *capture,
                       bool is_from_replay, struct kt_error *err)
{
    const struct kt_capture_info *info = &capture->info;
    if (!info->id || (info->outcome != KT_OUTCOME_FAULTED && info->outcome != KT_OUTCOME_TIMED_OUT))
        return 0;
    struct kt_observation *item = observation_of(list, info);
    if (!item)
        return kt_no_memory(err);
    item->captured = true;
    item->error = info->error;
    if ((item->is_from_replay = is_from_replay)) {
        word_replayed_fault(item);
        if (capture->gaps.count)
            item->finding.certainty = KT_CERTAINTY_SUSPECTED;
        return 0;
    }
    item->waited = true;
    item->waited_for_context = !kt_capture_gap(capture, KT_GAP_OVERLAP);
    /* A fault ruins the whole context, so it may be that of the work that was not waited for. */
    if (info->outcome == KT_OUTCOME_FAULTED && !item->waited_for_context)
        item->finding.certainty = KT_CERTAINTY_SUSPECTED;
    return 0;
}

static void add_tensors(struct kt_observations *list, const struct kt_capture *capture)
{
    KT_EACH (item, *list) {
        if (item->finding.launch != capture->info.id)
            continue;
        item->tensor_count = capture->tensors.count;
        for (size_t i = 0; i < kt_min(item->tensor_count, KT_OBSERVED_TENSORS); i++)
            item->tensors[i] = capture->tensors.items[i];
    }
}

/* A capture that cannot be read gives only a warning, because the trace may still show the cause.
 */
static int read_captures(struct kt_observations *list, const struct kt_process_view *process,
                         struct kt_error *err)
{
    int status = 0;
    KT_EACH (name, process->captures) {
        char path[PATH_MAX];
        struct kt_capture_file *file;
        struct kt_error problem;
        if (status < 0 || !kt_process_capture(process, kt_run_capture_id(*name), path))
            continue;
        if (kt_capture_file_open(path, &file, &problem) == 0) {
            status = add_capture(list, kt_capture_file_capture(file), process->recordings.count > 0,
                                 err);
            add_tensors(list, kt_capture_file_capture(file));
            kt_capture_file_close(file);
        } else if (kt_strlist_add(&list->warnings, problem.message, strlen(problem.message)) < 0) {
            status = kt_no_memory(err);
        }
    }
    return status;
}

static int read_launches(struct kt_observations *list, struct kt_trace *trace, struct kt_error *err)
{
    KT_EACH (item, *list)
        if ((item->finding.launch &&
             kt_trace_find_launch(trace, item->finding.launch, &item->launch, err) < 0) ||
            (item->finding.other_launch &&
             kt_trace_find_launch(trace, item->finding.other_launch, &item->other_launch, err) < 0))
            return -1;
    return 0;
}

/* Once --keep has dropped a launch's row, a process that exited is taken to have got past it. */
static bool was_only_slow(const struct kt_observation *item, const struct kt_trace *trace,
                          const struct kt_pending_launches *pending)
{
    if (item->finding.kind != KT_FINDING_HANG)
        return false;
    return item->launch.id ? !kt_pending_launches_contains(pending, &item->launch)
                           : kt_trace_index(trace)->process.ending == KT_ENDING_EXITED;
}

static void drop_refuted(struct kt_observations *list, const struct kt_trace *trace,
                         const struct kt_pending_launches *pending)
{
    size_t kept = 0;
    KT_EACH (item, *list) {
        uint64_t id = item->finding.launch;
        if (was_only_slow(item, trace, pending))
            list->first_slow = list->slow++ ? kt_min(list->first_slow, id) : id;
        else if (item->error != DEINITIALIZED && item->error != CONTEXT_IS_DESTROYED)
            list->items[kept++] = *item;
    }
    list->count = kept;
}

static int gravity(enum kt_finding_kind kind)
{
    if (kind == KT_FINDING_FAULT)
        return 2;
    return kind == KT_FINDING_HANG ? 0 : 1;
}

/* The watch keeps the capture of its best supported finding, so a capture counts first. */
static int by_support(const void *left, const void *right)
{
    const struct kt_observation *a = left, *b = right;
    if (gravity(a->finding.kind) != gravity(b->finding.kind))
        return gravity(b->finding.kind) - gravity(a->finding.kind);
    if (a->captured != b->captured)
        return a->captured ? -1 : 1;
    if (a->finding.certainty != b->finding.certainty)
        return a->finding.certainty == KT_CERTAINTY_PROVEN ? -1 : 1;
    if (a->replaced != b->replaced)
        return a->replaced ? 1 : -1;
    return kt_order(a->finding.launch, b->finding.launch);
}

int kt_observations_read(struct kt_observations *list, const struct kt_process_view *process,
                         struct kt_trace *trace, const struct kt_pending_launches *pending,
                         struct kt_error *err)
{
    if (read_findings(list, process, trace, err) < 0 || read_captures(list, process, err) < 0 ||
        read_launches(list, trace, err) < 0)
        return -1;
    drop_refuted(list, trace, pending);
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), by_support);
    return 0;
}

void kt_observations_clear(struct kt_observations *list)
{
    kt_strlist_free(&list->warnings);
    free(list->items);
    *list = (struct kt_observations){ 0 };
}
