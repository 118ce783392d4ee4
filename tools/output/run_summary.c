#include "tools/output/run_summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/job.h"
#include "common/config/selection.h"
#include "common/read/target.h"
#include "common/util/log.h"
#include "common/util/map.h"
#include "tools/output/shell.h"

struct totals {
    uint64_t launches, events, captures, recordings;
    uint64_t trimmed; /* launches that --keep dropped */
    size_t untraced, running, unreadable;
    bool failed;  /* the application did */
    bool found;   /* watching found a launch */
    bool checked; /* watching checked a launch */
    bool has_selected_rank;
    bool has_other_rank; /* a process's rank is not this command's */
    struct kt_tallies kernels;
    struct kt_map names; /* by a hash of the mangled name: the kt_name that the tallies borrow */
};

/* Counts a trace's launches by kernel, under names that outlive the trace. A job may have more
 * processes than ktrace can have open files, so each trace is closed before the next is read. */
static int add_kernels(struct totals *totals, const struct kt_trace *trace, struct kt_error *err)
{
    size_t first = totals->kernels.count;
    if (kt_tally_kernels(trace, &totals->kernels, err) < 0)
        return -1;
    for (size_t i = first; i < totals->kernels.count; i++) {
        struct kt_kernel_tally *tally = &totals->kernels.items[i];
        const char *mangled = tally->name->mangled;
        struct kt_digest key = kt_hash_wide(mangled, strlen(mangled));
        struct kt_map_entry *entry = kt_map_put(&totals->names, key.low, key.high);
        if (!entry || (!entry->pointer && (!(entry->pointer = calloc(1, sizeof(struct kt_name))) ||
                                           kt_name_parse(entry->pointer, mangled) < 0)))
            return kt_no_memory(err);
        tally->name = entry->pointer;
    }
    return 0;
}

static void free_totals(struct totals *totals)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&totals->names, e));) {
        if (e->pointer)
            kt_name_free(e->pointer);
        free(e->pointer);
    }
    kt_map_clear(&totals->names);
    free(totals->kernels.items);
}

static int add_process(struct totals *totals, const struct kt_process_view *process,
                       const struct kt_options *options, struct kt_error *err)
{
    totals->captures += process->captures.count;
    totals->recordings += process->recordings.count;
    if (process->running) {
        totals->running++;
        return 0;
    }
    struct kt_trace *trace;
    if (kt_trace_open(process->trace, &trace, err) < 0)
        return -1;
    const struct kt_trace_index *index = kt_trace_index(trace);
    /* A process that exited has printed its own warnings, so only those of one that died are
     * repeated. */
    kt_process_warn(process, trace, index->process.ending == KT_ENDING_DIED);
    totals->launches += kt_trace_launch_count(trace);
    totals->trimmed += kt_trace_trimmed_launches(trace);
    totals->events += kt_trace_event_count(trace);
    if (index->process.ending == KT_ENDING_UNTRACED)
        totals->untraced++;
    totals->has_selected_rank |= kt_selection_wants_rank(options, index->process.rank);
    totals->has_other_rank |= index->process.rank != kt_job_rank();
    totals->checked |= index->watch.checked > 0;
    KT_EACH (finding, index->findings)
        totals->found |= kt_finding_blames(finding->kind);
    int status = add_kernels(totals, trace, err);
    kt_trace_close(trace);
    return status;
}

static void suggest_capture(const struct totals *totals, char **command)
{
    const struct kt_kernel_tally *busiest = totals->kernels.items;
    char line[1024] = "";
    size_t used = 0;
    KT_EACH (kernel, totals->kernels)
        busiest = kernel->launches > busiest->launches ? kernel : busiest;
    for (char **word = command; *word && used < sizeof(line); word++)
        used +=
            (size_t)snprintf(line + used, sizeof(line) - used, " %s", kt_shell_word(*word).text);
    if (busiest && used < sizeof(line))
        kt_log("  or: ktrace run -k %s -n 1 --%s", kt_shell_word(busiest->name->label).text, line);
}

/* Under a launcher, the commands of other ranks may record into the run too. */
static bool may_share_run(void)
{
    return kt_job_rank() >= 0;
}

static const char *scope(void)
{
    return may_share_run() ? " by this command" : "";
}

static void suggest_reading(const char *run, const struct kt_run_view *view,
                            const struct totals *totals)
{
    const struct kt_process_view *process = view->items;
    while (!process->captures.count)
        process++;
    bool is_alone = view->count == 1 && !may_share_run();
    struct kt_target_text first = kt_launch_target(run, is_alone ? NULL : process->name,
                                                   kt_run_capture_id(process->captures.items[0]));
    kt_log("next: ktrace replay %s   (or show, or generate -o DIR)",
           kt_shell_word(totals->captures == 1 && !may_share_run() ? run : first.text).text);
}

/* Of a job's commands, those with a selected rank judge the selection. Where each starts a further
 * launcher, none knows which ranks the job has. */
static bool leaves_selection_to_others(const struct totals *totals,
                                       const struct kt_options *options)
{
    if (totals->has_selected_rank)
        return false;
    if (totals->has_other_rank)
        return kt_job_size() > 1;
    for (int32_t rank = 0, size = kt_job_size(); rank < size; rank++)
        if (kt_selection_wants_rank(options, rank))
            return true;
    return false;
}

/* The tallies lack the launches that --keep dropped, so after a trimming they can show that no
 * kernel had the wanted name, but not that a launch with the wanted number never came. */
static void warn_of_selection(const struct totals *t, const struct kt_options *options)
{
    bool any_wanted = false;
    KT_EACH (kernel, t->kernels)
        any_wanted |= kt_selection_wants_kernel(options, kernel->name);
    if (leaves_selection_to_others(t, options))
        kt_log("--rank selects no process of this command");
    else if (!t->trimmed || !any_wanted || kt_options_watch(options))
        kt_selection_warn(options, t->kernels.items, t->kernels.count, t->captures + t->recordings,
                          t->found, t->checked, scope());
    else if (!t->captures && !t->recordings)
        kt_log("warning: nothing was captured%s, and --keep has dropped launches that might tell "
               "why",
               scope());
}

static void report(const char *run, const struct kt_run_view *view, const struct totals *t,
                   const struct kt_options *options, char **command)
{
    char processes[48] = "", captures[48] = "", recordings[48] = "";
    if (t->untraced == view->count) {
        kt_log("nothing was traced; the reason is above, and in '%s'", run);
        return;
    }
    if (view->count > 1)
        snprintf(processes, sizeof(processes), " from %zu processes", view->count);
    if (t->recordings)
        snprintf(recordings, sizeof(recordings), "%" PRIu64 " %s", t->recordings,
                 kt_plural(t->recordings, "recording", "recordings"));
    if (t->captures || !t->recordings)
        snprintf(captures, sizeof(captures), "%" PRIu64 " %s%s", t->captures,
                 kt_plural(t->captures, "capture", "captures"), t->recordings ? " and " : "");
    kt_log("recorded %" PRIu64 " %s, %" PRIu64 " other %s%s%s%s%s in '%s'", t->launches,
           kt_plural(t->launches, "launch", "launches"), t->events,
           kt_plural(t->events, "event", "events"), t->captures && t->recordings ? ", " : " and ",
           captures, recordings, processes, run);
    if (t->running)
        kt_log("%zu %s still running, and not counted", t->running,
               kt_plural(t->running, "process is", "processes are"));
    if (t->unreadable)
        kt_log("%zu %s be read, and %s not counted", t->unreadable,
               kt_plural(t->unreadable, "trace cannot", "traces cannot"),
               kt_plural(t->unreadable, "is", "are"));
    if (t->trimmed)
        kt_log("--keep dropped the %" PRIu64 " %s before those, of %" PRIu64 " in all", t->trimmed,
               kt_plural(t->trimmed, "launch", "launches"), t->trimmed + t->launches);
    if (kt_options_select_any(options) && !t->running && !t->unreadable)
        warn_of_selection(t, options);
    if (t->captures > 1 && kt_options_are_bulk(options)) {
        kt_log("next: ktrace test %s   (and after a change, with --with ./app)",
               kt_shell_word(run).text);
        return;
    }
    if (options->check) {
        kt_log("next: ktrace why %s   (for what the check found)", kt_shell_word(run).text);
        return;
    }
    if (t->recordings && !t->captures && !options->checkpoint) {
        if (may_share_run())
            kt_log("next: ktrace test %s", kt_shell_word(run).text);
        else
            kt_log("next: ktrace %s %s   (or show; RUN:ID is one launch of it, also for history)",
                   t->recordings == 1 ? "replay" : "test", kt_shell_word(run).text);
        return;
    }
    if (t->captures) {
        suggest_reading(run, view, t);
        return;
    }
    if (t->failed || t->found || t->recordings) {
        kt_log("next: ktrace why %s", kt_shell_word(run).text);
        return;
    }
    kt_log(options->digest ? "next: ktrace diff %s OTHER" : "next: ktrace ls %s",
           kt_shell_word(run).text);
    if (!kt_options_select_any(options))
        suggest_capture(t, command);
}

void kt_run_summary(const char *run, const struct kt_options *options, char **command, bool failed)
{
    struct kt_run_view view;
    struct totals totals = { .failed = failed };
    struct kt_error err;
    int status = kt_run_view_open_own(&view, run, &err);
    KT_EACH (process, view)
        if (status == 0 && add_process(&totals, process, options, &err) < 0) {
            status = kt_run_view_pass_over(&view, &err) ? 0 : -1;
            totals.unreadable++;
        }
    if (!view.count)
        kt_log("no process loaded ktrace, so nothing was recorded%s: the application did not use "
               "CUDA, or cleared its environment, or there is no GPU ('ktrace doctor' checks)",
               scope());
    else if (status < 0)
        kt_log("%s", err.message);
    else
        report(run, &view, &totals, options, command);
    free_totals(&totals);
    kt_run_view_close(&view);
}
