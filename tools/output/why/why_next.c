#include "tools/output/why/why_next.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/read/target.h"
#include "common/util/files.h"
#include "common/util/utf8.h"
#include "tools/output/shell.h"

/* Words come from the trace, which is untrusted, so they lose their control characters. */
static void put_word(FILE *out, const char *word, size_t length)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof(copy), "%.*s", (int)kt_min(length, PATH_MAX), word);
    fprintf(out, " %s", kt_shell_word(kt_sanitize(copy)).text);
}

static void put_replay(FILE *out, const struct kt_run_diagnosis *run, const char *path,
                       const char *capture)
{
    const char *process = run->view.count > 1 ? run->worst.process->name : NULL;
    struct kt_target_text launch =
        kt_launch_target(path, process, run->worst.observed->finding.launch);
    const char *target = kt_is_folder(path) ? launch.text : capture;
    fputs(*target == '-' ? "ktrace replay --" : "ktrace replay", out);
    put_word(out, target, strlen(target));
}

/* A finding with no launch is shown again by a check of the whole recording. */
static void put_check(FILE *out, const struct kt_run_diagnosis *run, const char *path)
{
    const struct kt_diagnosis *d = &run->worst;
    const struct kt_check_side *side = NULL, *other;
    const char *process = run->view.count > 1 ? d->process->name : NULL;
    if (d->bug)
        kt_checked_launches(&d->checked, d->bug, &side, &other);
    uint64_t launch = side ? side->launch : d->launch.id;
    bool names_launch = launch && kt_is_folder(path);
    struct kt_target_text named = kt_launch_target(path, process, launch);
    const char *whole = process || !kt_is_folder(path) ? d->process->folder : path;
    const char *target = names_launch ? named.text : whole;
    fputs(*target == '-' ? "ktrace replay --check --" : "ktrace replay --check", out);
    put_word(out, target, strlen(target));
}

static bool was_watched_for_faults(const struct kt_diagnosis *d)
{
    return kt_trace_index(d->trace)->watch.mode == KT_WATCH_FAULTS;
}

/* --checkpoint captures no hang, and is not advised again once a fault has been watched for. */
static bool suits_checkpoint(const struct kt_diagnosis *d)
{
    return d->cause == KT_FAILURE_FAULT && !was_watched_for_faults(d) &&
           kt_trace_index(d->trace)->watch.mode != KT_WATCH_CHECKPOINTS;
}

/* After --on-fault has missed the fault, only a run that selects every launch is a new one. */
static void put_rerun(FILE *out, const struct kt_diagnosis *d)
{
    fputs("ktrace run --on-fault", out);
    if (suits_checkpoint(d)) {
        fputs(" --checkpoint 30s", out);
    } else if (!was_watched_for_faults(d) && d->only_kernel && strcmp(d->only_kernel, "?") != 0) {
        fputs(" -k", out);
        put_word(out, d->only_kernel, strlen(d->only_kernel));
    }
    fputs(" --", out);
    /* A trace holds the command's words joined by spaces, so their original quoting is lost. */
    for (const char *word = kt_trace_index(d->trace)->process.command; *word;) {
        size_t length = strcspn(word, " ");
        put_word(out, word, length);
        word += length + (word[length] == ' ');
    }
}

/* Decides whether a run with --on-fault could settle a cause that has only suspects. */
static void consider_rerun(const struct kt_diagnosis *d, struct kt_why_next *next)
{
    const struct kt_stale_pointer *stale = kt_diagnosis_stale_cause(d);
    if (d->observed || d->bug || d->cause <= KT_FAILURE_UNKNOWN ||
        (d->cause != KT_FAILURE_FAULT && !d->pending.count))
        return;
    if (stale && kt_was_freed_under_launch(stale)) {
        next->caveat = "Make the free wait for that launch, with an event or a synchronisation. "
                       "--on-fault would hide this bug, because it waits for each launch.";
    } else if (was_watched_for_faults(d) && !kt_trace_index(d->trace)->watch.narrowed) {
        next->caveat = "This run already had --on-fault, which did not see a launch fail. Look at "
                       "what it left unwatched, and at copies and memsets.";
    } else if (kt_trace_index(d->trace)->watch.mode == KT_WATCH_CHECKPOINTS) {
        next->reruns = true;
        next->caveat = "--checkpoint has cut no launch out; 'ktrace replay' tells what its "
                       "recording does, if it kept one. Without it, --on-fault runs one launch at "
                       "a time. If the failure then goes away, suspect a race.";
    } else if (suits_checkpoint(d)) {
        next->reruns = true;
        next->caveat =
            "--checkpoint waits for no launch, and finds the one that faults in a replay. "
            "If the replay has no fault, suspect a race.";
    } else {
        next->reruns = true;
        next->caveat = "--on-fault runs one launch at a time, which hides a race between streams, "
                       "a graph's branches or dependent launches. If the failure then goes away, "
                       "suspect one.";
    }
}

int kt_why_next(const struct kt_run_diagnosis *run, const char *path, struct kt_why_next *next,
                struct kt_error *err)
{
    const struct kt_diagnosis *d = &run->worst;
    char capture[PATH_MAX];
    size_t size;
    bool captured =
        d->observed && kt_process_capture(d->process, d->observed->finding.launch, capture);
    *next = (struct kt_why_next){ 0 };
    if (d->cause == KT_FAILURE_NONE && kt_diagnosis_may_hide_hang(d))
        next->caveat = "It may be hanging: some launches are unfinished, and without GPU times the "
                       "trace cannot tell whether they move.";
    consider_rerun(d, next);
    bool is_from_check = d->bug || (d->observed && !captured && d->checked.is_wanted);
    if (!captured && !is_from_check && !next->reruns)
        return 0;
    FILE *out = open_memstream(&next->command, &size);
    if (!out)
        return kt_no_memory(err);
    if (is_from_check)
        put_check(out, run, path);
    else if (captured)
        put_replay(out, run, path, capture);
    else
        put_rerun(out, d);
    if (fclose(out) == 0)
        return 0;
    free(next->command);
    next->command = NULL;
    return kt_no_memory(err);
}
