#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "common/read/target.h"
#include "common/util/log.h"
#include "common/util/utf8.h"
#include "tools/cmd/command.h"
#include "tools/output/shell.h"
#include "tools/output/why_json.h"
#include "tools/output/why_text.h"

enum { JSON, ALL, WAIT };

#define DEFAULT_PATIENCE (2 * KT_SECOND)
#define LEAST_PATIENCE KT_SECOND /* GPU times take most of this to reach the journal */
#define SHOWN_LAUNCHES 8

struct inquiry {
    const char *path;
    struct kt_run_view view;
    uint64_t hang_timeout, limit;
    struct kt_json *json; /* NULL for text */
    bool waited, any_traced;
    struct kt_diagnosis worst;
};

static void put_word(FILE *out, const char *word, size_t length)
{
    char tame[PATH_MAX];
    snprintf(tame, sizeof(tame), "%.*s", (int)kt_min(length, PATH_MAX), word);
    fprintf(out, " %s", kt_shell_word(kt_sanitize(tame)).text);
}

static void put_replay(FILE *out, const struct inquiry *q, const char *capture)
{
    struct kt_target_text launch = kt_launch_target(
        q->path, q->view.count > 1 ? q->worst.process->name : NULL, q->worst.observed_id);
    const char *target = kt_is_folder(q->path) ? launch.text : capture;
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
    /* A trace holds the words joined by spaces. */
    for (const char *word = kt_trace_index(d->trace)->process.command; *word;) {
        size_t length = strcspn(word, " ");
        put_word(out, word, length);
        word += length + (word[length] == ' ');
    }
}

static int conclude(const struct inquiry *q, struct kt_error *err)
{
    const struct kt_diagnosis *d = &q->worst;
    char capture[PATH_MAX], *next = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&next, &size);
    if (!out)
        return kt_no_memory(err);
    if (d->observed_id && kt_process_capture(d->process, d->observed_id, capture))
        put_replay(out, q, capture);
    else if (!d->observed_id && (d->cause == KT_FAILURE_FAULT || (d->cause && d->pending.count)))
        put_rerun(out, d);
    int status = fclose(out) ? kt_no_memory(err) : 0;
    if (status == 0 && q->json) {
        kt_json_end(q->json);
        status = kt_why_json_cause(q->json, d, err);
        kt_json_string(q->json, "next", size ? next : NULL);
        kt_json_end(q->json);
    } else if (status == 0 && q->any_traced) {
        status = kt_why_print_cause(d, q->view.count > 1, size ? next : NULL, err);
    }
    free(next);
    return status;
}

/* A hang that has only just begun looks like a busy GPU. It is worth one short wait to tell. */
static bool await_second_look(struct inquiry *q, const struct kt_diagnosis *d)
{
    uint64_t pending = 0;
    KT_EACH (stream, d->pending.streams)
        pending = kt_max(pending, kt_diagnosis_pending_time(d, stream));
    if (q->waited || !d->process->running || d->cause != KT_FAILURE_NONE || !pending ||
        q->hang_timeout - pending > DEFAULT_PATIENCE)
        return false;
    uint64_t pause = q->hang_timeout - pending;
    nanosleep(&(struct timespec){ (time_t)(pause / KT_SECOND), (long)(pause % KT_SECOND) }, NULL);
    return q->waited = true;
}

static bool tells_more(const struct kt_diagnosis *a, const struct kt_diagnosis *b)
{
    if (!b->trace || a->cause != b->cause)
        return a->cause >= b->cause;
    if (!a->observed_id != !b->observed_id)
        return a->observed_id;
    return a->time < b->time;
}

static int report(struct inquiry *q, const struct kt_diagnosis *d, struct kt_error *err)
{
    const struct kt_trace_index *index = kt_trace_index(d->trace);
    q->any_traced |= index->process.ending != KT_ENDING_UNTRACED;
    KT_EACH (note, index->notes)
        if (!d->finding || strcmp(*note, d->finding->text) != 0)
            kt_log("warning: %s: %s", d->process->name, *note);
    if (index->process.dropped)
        kt_log("warning: %s is incomplete: %" PRIu64 " launches and events were dropped",
               d->process->name, index->process.dropped);
    if (!q->json)
        return kt_why_print_process(d, q->limit, err);
    if (!q->json->depth) {
        kt_json_object(q->json, NULL);
        kt_json_array(q->json, "processes");
    }
    kt_json_object(q->json, NULL);
    if (kt_why_json_process(q->json, d, err) < 0)
        return -1;
    kt_json_end(q->json);
    return 0;
}

static int examine(struct inquiry *q, const struct kt_process_view *process, struct kt_error *err)
{
    struct kt_diagnosis d;
    int status = kt_diagnose(&d, process, q->hang_timeout, err);
    if (status == 0 && await_second_look(q, &d)) {
        kt_diagnosis_clear(&d);
        status = kt_diagnose(&d, process, q->hang_timeout, err);
    }
    if (status == 0)
        status = report(q, &d, err);
    if (status == 0 && tells_more(&d, &q->worst)) {
        kt_diagnosis_clear(&q->worst);
        q->worst = d;
    } else {
        kt_diagnosis_clear(&d);
    }
    fflush(stdout);
    return status;
}

static int parse_patience(const char *text, uint64_t *hang_timeout, struct kt_error *err)
{
    if (kt_parse_seconds(text, hang_timeout, err) < 0)
        return kt_error_wrap(err, "--wait");
    return *hang_timeout < LEAST_PATIENCE ? kt_fail(err, "--wait: give at least 1 second") : 0;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct kt_json json = { .out = stdout };
    struct inquiry q = { .path = invocation->operands[0],
                         .hang_timeout = DEFAULT_PATIENCE,
                         .limit = invocation->values[ALL] ? UINT64_MAX : SHOWN_LAUNCHES,
                         .json = invocation->values[JSON] ? &json : NULL };
    if (invocation->values[WAIT] &&
        parse_patience(invocation->values[WAIT], &q.hang_timeout, err) < 0)
        return -1;
    int status = kt_run_view_open(&q.view, q.path, err);
    KT_EACH (process, q.view)
        if (status == 0)
            status = examine(&q, process, err);
    if (status == 0)
        status = conclude(&q, err);
    enum kt_failure_kind cause = q.worst.cause;
    kt_diagnosis_clear(&q.worst);
    kt_run_view_close(&q.view);
    if (status < 0)
        return -1;
    return !q.any_traced              ? KT_EXIT_UNAVAILABLE
           : cause == KT_FAILURE_NONE ? KT_EXIT_OK
                                      : KT_EXIT_DIFFERENT;
}

const struct kt_command kt_why_command = {
    .name = "why",
    .usage = "RUN [OPTION...]",
    .summary = "say what went wrong in a run, and in which launch",
    .operand = "RUN",
    .flags = {
        [JSON] = KT_FLAG_JSON,
        [ALL] = { "all", 0, NULL, "list every unfinished launch, not only each stream's oldest" },
        [WAIT] = { "wait", 0, "SECONDS", "a launch pending for this long is a hang (default 2)" },
    },
    .run = run,
};
