#include "tools/output/why_next.h"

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
    struct kt_target_text launch = kt_launch_target(path, process, run->worst.observed_id);
    const char *target = kt_is_folder(path) ? launch.text : capture;
    fputs(*target == '-' ? "ktrace replay --" : "ktrace replay", out);
    put_word(out, target, strlen(target));
}

static void put_rerun(FILE *out, const struct kt_diagnosis *d)
{
    fputs("ktrace run --on-fault", out);
    if (d->only_kernel && strcmp(d->only_kernel, "?") != 0) {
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

int kt_why_next_command(const struct kt_run_diagnosis *run, const char *path, char **command,
                        struct kt_error *err)
{
    const struct kt_diagnosis *d = &run->worst;
    char capture[PATH_MAX];
    size_t size;
    bool captured = d->observed_id && kt_process_capture(d->process, d->observed_id, capture);
    bool rerun = !d->observed_id && (d->cause == KT_FAILURE_FAULT ||
                                     (d->cause != KT_FAILURE_NONE && d->pending.count));
    *command = NULL;
    if (!captured && !rerun)
        return 0;
    FILE *out = open_memstream(command, &size);
    if (!out)
        return kt_no_memory(err);
    if (captured)
        put_replay(out, run, path, capture);
    else
        put_rerun(out, d);
    if (fclose(out) == 0)
        return 0;
    free(*command);
    *command = NULL;
    return kt_no_memory(err);
}
