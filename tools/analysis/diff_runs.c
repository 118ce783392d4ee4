#include "tools/analysis/diff_runs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/store/fingerprint_file.h"
#include "tools/analysis/diff_pairing.h"
#include "tools/analysis/diff_writes.h"

/* The comparison of one pair of processes. */
struct comparison {
    const struct kt_process_view *processes[2];
    struct kt_fingerprint_file *files[2]; /* NULL for a process that watched no launch */
    struct kt_fingerprint rows[2];        /* the current launch; zeros if the process has ended */
    struct kt_regions regions[2];

    enum kt_divergence divergence; /* the first */
    uint64_t ids[2];               /* its launches */
    struct kt_diff_counts counts;
};

/* What one pair of launches shows. */
struct verdict {
    enum kt_divergence divergence;
    bool unchecked, undecided;
};

const char *kt_divergence_name(enum kt_divergence divergence)
{
    static const char *const names[] = {
        [KT_DIVERGENCE_FAULT] = "fault",
        [KT_DIVERGENCE_OUTPUT] = "output",
        [KT_DIVERGENCE_INPUT] = "input",
        [KT_DIVERGENCE_SEQUENCE] = "sequence",
    };
    return names[divergence];
}

static struct verdict wrote_something_else(bool same_inputs)
{
    return (struct verdict){ .divergence =
                                 same_inputs ? KT_DIVERGENCE_OUTPUT : KT_DIVERGENCE_INPUT };
}

static struct verdict judge_regions(const struct comparison *c)
{
    enum kt_writes writes = kt_diff_writes(c->regions);
    if (writes == KT_WRITES_UNDECIDED)
        return (struct verdict){ .unchecked = true, .undecided = true };
    if (writes == KT_WRITES_AGREE)
        return (struct verdict){ 0 };
    return wrote_something_else(c->rows[0].inputs == c->rows[1].inputs &&
                                kt_diff_same_memory_before(c->regions));
}

static struct verdict judge_launch(const struct comparison *c)
{
    const struct kt_fingerprint *a = &c->rows[0], *b = &c->rows[1];
    if (!a->id || !b->id || a->kernel != b->kernel)
        return (struct verdict){ .divergence = KT_DIVERGENCE_SEQUENCE };
    if ((a->known == KT_READING_FAULTED) != (b->known == KT_READING_FAULTED))
        return (struct verdict){ .divergence = KT_DIVERGENCE_FAULT };
    if (a->known == KT_READING_REGIONS && b->known == KT_READING_REGIONS)
        return judge_regions(c);
    if (a->known != KT_READING_TAKEN || b->known != KT_READING_TAKEN)
        return (struct verdict){ .unchecked = true };
    if (a->outputs != b->outputs)
        return wrote_something_else(a->inputs == b->inputs);
    return (struct verdict){ 0 };
}

/* The current launch of the first run, or of the second if the first has ended. */
static struct kt_diff_launch current_launch(const struct comparison *c)
{
    size_t side = c->rows[0].id ? 0 : 1;
    return (struct kt_diff_launch){ .process = c->processes[side], .id = c->rows[side].id };
}

static void count_until_divergence(struct comparison *c, struct verdict verdict)
{
    if (verdict.divergence) {
        c->divergence = verdict.divergence;
        c->ids[0] = c->rows[0].id;
        c->ids[1] = c->rows[1].id;
    } else if (verdict.unchecked) {
        c->counts.unchecked++;
    } else {
        c->counts.compared++;
    }
    if (verdict.undecided && c->counts.undecided++ == 0)
        c->counts.first_undecided = current_launch(c);
}

/* After these, the launches of the two runs can no longer be paired. */
static bool ends_pairing(enum kt_divergence divergence)
{
    return divergence == KT_DIVERGENCE_FAULT || divergence == KT_DIVERGENCE_SEQUENCE;
}

static int add_later(struct kt_run_diff *diff, struct kt_diff_launch launch, struct verdict verdict,
                     struct kt_error *err)
{
    if (verdict.unchecked) {
        diff->later_unchecked++;
    } else if (verdict.divergence == KT_DIVERGENCE_INPUT) {
        diff->later_inputs++;
    } else if (verdict.divergence == KT_DIVERGENCE_OUTPUT) {
        struct kt_diff_launch *slot = KT_PUSH(diff->later);
        if (!slot)
            return kt_no_memory(err);
        *slot = launch;
    } else if (ends_pairing(verdict.divergence) && (!diff->stop.id || launch.id < diff->stop.id)) {
        diff->stop = launch;
    }
    return 0;
}

static int read_rows(struct comparison *c, uint64_t index, struct kt_error *err)
{
    for (size_t i = 0; i < 2; i++) {
        c->rows[i] = (struct kt_fingerprint){ 0 };
        if (index < kt_fingerprint_file_count(c->files[i]) &&
            kt_fingerprint_file_read(c->files[i], index, &c->rows[i], &c->regions[i], err) < 0)
            return -1;
    }
    return 0;
}

static int compare_files(struct comparison *c, struct kt_run_diff *diff, enum kt_diff_extent extent,
                         struct kt_error *err)
{
    uint64_t count =
        kt_max(kt_fingerprint_file_count(c->files[0]), kt_fingerprint_file_count(c->files[1]));
    for (uint64_t index = 0; index < count; index++) {
        if (read_rows(c, index, err) < 0)
            return -1;
        struct verdict verdict = judge_launch(c);
        if (!c->divergence)
            count_until_divergence(c, verdict);
        else if (add_later(diff, current_launch(c), verdict, err) < 0)
            return -1;
        if (ends_pairing(verdict.divergence) || (verdict.divergence && extent == KT_DIFF_FIRST))
            break;
    }
    return 0;
}

static int compare_process(struct comparison *c, struct kt_run_diff *diff,
                           enum kt_diff_extent extent, struct kt_error *err)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < 2; i++)
        status = kt_fingerprint_file_open(c->processes[i]->folder, &c->files[i], err);
    if (status == 0)
        status = compare_files(c, diff, extent, err);
    for (size_t i = 0; i < 2; i++) {
        kt_fingerprint_file_close(c->files[i]);
        free(c->regions[i].items);
    }
    return status;
}

/* A difference spreads from rank to rank, so the earliest one is the one to report. */
static bool diverges_earlier(const struct comparison *c, const struct kt_run_diff *diff)
{
    if (!diff->divergence)
        return true;
    uint64_t id = kt_max(c->ids[0], c->ids[1]);
    uint64_t earliest = kt_max(diff->sides[0].id, diff->sides[1].id);
    return id != earliest ? id < earliest : c->divergence < diff->divergence;
}

static void add_counts(struct kt_diff_counts *total, const struct kt_diff_counts *counts)
{
    if (!total->undecided)
        total->first_undecided = counts->first_undecided;
    total->compared += counts->compared;
    total->unchecked += counts->unchecked;
    total->undecided += counts->undecided;
}

/* Of two processes that diverge, the one that does so later goes among the later launches. */
static int add_comparison(struct kt_run_diff *diff, const struct comparison *c,
                          enum kt_diff_extent extent, struct kt_error *err)
{
    if (!c->divergence) {
        if (!diff->divergence)
            add_counts(&diff->counts, &c->counts);
        return 0;
    }
    struct kt_diff_launch sides[2] = { { .process = c->processes[0], .id = c->ids[0] },
                                       { .process = c->processes[1], .id = c->ids[1] } };
    struct verdict other = { .divergence = c->divergence };
    struct kt_diff_launch other_launch = sides[0].id ? sides[0] : sides[1];
    if (diverges_earlier(c, diff)) {
        other.divergence = diff->divergence;
        other_launch = diff->sides[0].id ? diff->sides[0] : diff->sides[1];
        diff->divergence = c->divergence;
        diff->counts = c->counts;
        memcpy(diff->sides, sides, sizeof(sides));
    }
    return extent == KT_DIFF_ALL ? add_later(diff, other_launch, other, err) : 0;
}

static int add_rank(struct kt_run_diff *diff, const struct comparison *c, struct kt_error *err)
{
    static const char *const how[] = {
        [KT_DIVERGENCE_FAULT] = "faults in one run only",
        [KT_DIVERGENCE_OUTPUT] = "writes something else from the same inputs",
        [KT_DIVERGENCE_INPUT] = "has other inputs",
        [KT_DIVERGENCE_SEQUENCE] = "is another kernel, or is in one run only",
    };
    char text[128];
    const char *account = c->counts.compared ? "no difference" : "nothing could be compared";
    if (c->divergence) {
        snprintf(text, sizeof(text), "launch %" PRIu64 " %s", c->ids[0] ? c->ids[0] : c->ids[1],
                 how[c->divergence]);
        account = text;
    }
    return kt_rank_groups_add(&diff->job, c->processes[0], c->divergence == KT_DIVERGENCE_OUTPUT,
                              account) < 0
               ? kt_no_memory(err)
               : 0;
}

static int open_run(struct kt_diff_run *run, const char *path, struct kt_error *err)
{
    if (kt_run_view_open(&run->view, path, err) < 0)
        return -1;
    return KT_EXTEND(run->traces, run->view.count) ? 0 : kt_no_memory(err);
}

/* Returns the trace of a process of either run, or NULL on failure. */
static struct kt_trace *trace_of(struct kt_run_diff *diff, const struct kt_process_view *process,
                                 struct kt_error *err)
{
    struct kt_trace **trace = NULL;
    for (struct kt_diff_run *run = diff->runs; run < diff->runs + 2; run++)
        for (size_t i = 0; i < run->view.count; i++)
            if (&run->view.items[i] == process)
                trace = &run->traces.items[i];
    if (!trace || (!*trace && kt_trace_open(process->trace, trace, err) < 0))
        return NULL;
    return *trace;
}

/* Notes the kinds of the run's fingerprints, and fails if it has none and was made without
 * --digest. */
static int inspect_run(struct kt_run_diff *diff, struct kt_diff_run *run, const char *path,
                       struct kt_error *err)
{
    for (size_t i = 0; i < run->view.count; i++) {
        const struct kt_process_view *process = &run->view.items[i];
        struct kt_fingerprint_file *file;
        if (kt_fingerprint_file_open(process->folder, &file, err) < 0)
            return -1;
        if (!file && process->running)
            return kt_fail(err, "'%s' is still running", process->folder);
        if (file && kt_fingerprint_file_kind(file) == KT_FINGERPRINTS_REGIONS)
            run->has_regions = true;
        else if (file)
            run->has_whole_sums = true;
        kt_fingerprint_file_close(file);
    }
    if (run->has_regions || run->has_whole_sums)
        return 0;
    for (size_t i = 0; i < run->view.count; i++) {
        const struct kt_trace *trace = trace_of(diff, &run->view.items[i], err);
        if (!trace)
            return -1;
        if (kt_trace_index(trace)->watch.mode == KT_WATCH_DIGESTS)
            return 0;
    }
    return kt_fail(err,
                   "'%s' has no fingerprints; record both runs with --digest, or "
                   "name two captures as RUN:ID",
                   path);
}

static const char *why_incomparable(const struct kt_diff_run *a, const struct kt_diff_run *b)
{
    if (a->has_whole_sums && b->has_regions)
        return "the first run has fingerprints of the old kind, from an earlier ktrace, and the "
               "second of the new kind; record the first again";
    if (a->has_regions && b->has_whole_sums)
        return "the second run has fingerprints of the old kind, from an earlier ktrace, and the "
               "first of the new kind; record the second again";
    if (!a->has_whole_sums && !a->has_regions)
        return "--digest watched no launch of the first run; `ktrace why` on it says what was left "
               "out";
    if (!b->has_whole_sums && !b->has_regions)
        return "--digest watched no launch of the second run; `ktrace why` on it says what was "
               "left out";
    return NULL;
}

/* Fills in the launch's trace and its row. */
static int find_launch(struct kt_run_diff *diff, struct kt_diff_launch *launch,
                       struct kt_error *err)
{
    if (!launch->id)
        return 0;
    if (!(launch->trace = trace_of(diff, launch->process, err)))
        return -1;
    return kt_trace_find_launch(launch->trace, launch->id, &launch->launch, err);
}

static int by_id(const void *left, const void *right)
{
    const struct kt_diff_launch *a = left, *b = right;
    return a->id != b->id ? kt_order(a->id, b->id) : strcmp(a->process->name, b->process->name);
}

static int find_launches(struct kt_run_diff *diff, struct kt_error *err)
{
    struct kt_diff_launch *const single[] = { &diff->sides[0], &diff->sides[1],
                                              &diff->counts.first_undecided, &diff->stop };
    for (size_t i = 0; i < KT_COUNT(single); i++)
        if (find_launch(diff, single[i], err) < 0)
            return -1;
    if (diff->later.count)
        qsort(diff->later.items, diff->later.count, sizeof(*diff->later.items), by_id);
    KT_EACH (launch, diff->later)
        if (find_launch(diff, launch, err) < 0)
            return -1;
    return 0;
}

static int add_notes(struct kt_run_diff *diff, const struct kt_process_view *process,
                     struct kt_error *err)
{
    const struct kt_trace *trace = trace_of(diff, process, err);
    if (!trace)
        return -1;
    const struct kt_strlist *remarks = &kt_trace_index(trace)->remarks;
    for (size_t i = 0; i < remarks->count; i++)
        if (!kt_strlist_contains(&diff->notes, remarks->items[i]) &&
            kt_strlist_format(&diff->notes, "%s", remarks->items[i]) < 0)
            return kt_no_memory(err);
    return 0;
}

static int pair_processes(struct kt_run_diff *diff, struct kt_diff_processes runs[2],
                          struct kt_error *err)
{
    for (size_t i = 0; i < 2; i++)
        KT_EACH (view, diff->runs[i].view) {
            struct kt_diff_process *process = KT_PUSH(runs[i]);
            if (!process)
                return kt_no_memory(err);
            *process = (struct kt_diff_process){ view, trace_of(diff, view, err) };
            if (!process->trace)
                return -1;
        }
    return kt_diff_pair_processes(runs, err);
}

static int compare_processes(struct kt_run_diff *diff, const struct kt_diff_processes runs[2],
                             enum kt_diff_extent extent, struct kt_error *err)
{
    for (size_t i = 0; i < 2; i++)
        KT_EACH (view, diff->runs[i].view)
            if (add_notes(diff, view, err) < 0)
                return -1;
    for (size_t i = 0; i < kt_min(runs[0].count, runs[1].count); i++) {
        struct comparison c = { .processes = { runs[0].items[i].view, runs[1].items[i].view } };
        if (compare_process(&c, diff, extent, err) < 0 ||
            add_comparison(diff, &c, extent, err) < 0 || add_rank(diff, &c, err) < 0)
            return -1;
    }
    return kt_rank_groups_finish(&diff->job) < 0 ? kt_no_memory(err) : 0;
}

int kt_diff_runs(struct kt_run_diff *diff, const char *first, const char *second,
                 enum kt_diff_extent extent, struct kt_error *err)
{
    struct kt_diff_run *a = &diff->runs[0], *b = &diff->runs[1];
    *diff = (struct kt_run_diff){ 0 };
    if (open_run(a, first, err) < 0 || open_run(b, second, err) < 0)
        return -1;
    if (inspect_run(diff, a, first, err) < 0 || inspect_run(diff, b, second, err) < 0)
        return -1;
    /* Runs that cannot be paired are an error, whether or not their fingerprints can be compared.
     */
    struct kt_diff_processes processes[2] = { 0 };
    int status = pair_processes(diff, processes, err);
    if (status == 0 && !(diff->incomparable = why_incomparable(a, b)))
        status = compare_processes(diff, processes, extent, err);
    free(processes[0].items);
    free(processes[1].items);
    return status < 0 ? -1 : find_launches(diff, err);
}

void kt_run_diff_clear(struct kt_run_diff *diff)
{
    for (size_t i = 0; i < 2; i++) {
        KT_EACH (trace, diff->runs[i].traces)
            kt_trace_close(*trace);
        free(diff->runs[i].traces.items);
        kt_run_view_close(&diff->runs[i].view);
    }
    free(diff->later.items);
    kt_strlist_free(&diff->notes);
    kt_rank_groups_free(&diff->job);
    *diff = (struct kt_run_diff){ 0 };
}
