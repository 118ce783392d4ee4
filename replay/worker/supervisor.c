#include "replay/worker/supervisor.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util/files.h"
#include "common/util/log.h"
#include "common/util/map.h"
#include "replay/worker/read_ahead.h"

struct kt_supervisor {
    const struct kt_group *group;
    struct kt_worker_setup worker_setup;
    struct kt_open_request open;
    struct kt_spans spans;
    FILE *read_ahead; /* or NULL */
    bool has_said_moving;
    struct kt_build *build;

    struct kt_worker_process worker;
    size_t workers_started;
    uint32_t capability; /* of the worker's GPU */
    bool worker_has_build;
};

static int add_spans(struct kt_supervisor *s, const struct kt_capture *capture, struct kt_map *seen,
                     struct kt_error *err)
{
    KT_EACH (buffer, capture->buffers) {
        struct kt_span span = kt_span_of_granules(buffer->address, buffer->size);
        if (buffer->memory == KT_MEMORY_VARIABLE || buffer->memory == KT_MEMORY_ARRAY ||
            !buffer->size || buffer->address >= KT_ADDRESS_LIMIT ||
            buffer->size >= KT_ADDRESS_LIMIT || kt_map_find(seen, span.start, span.end))
            continue;
        if (!kt_map_put(seen, span.start, span.end) || !kt_spans_add(&s->spans, span))
            return kt_no_memory(err);
    }
    return 0;
}

static void read_outline(const struct kt_supervisor *s, size_t index, struct kt_capture *capture)
{
    struct kt_parsed_manifest parsed;
    struct kt_chunk_table chunks = { 0 };
    struct kt_error ignored;
    *capture = (struct kt_capture){ 0 };
    kt_read_ahead_get(s->read_ahead, index, &parsed);
    if (parsed.size)
        kt_manifest_decode(&parsed, capture, &chunks, &ignored);
    else
        kt_group_read_outline(s->group, index, capture, &ignored);
    free(chunks.rows.items);
}

/* A case that cannot be read has no spans, and is reported when its turn comes. */
static int list_spans(struct kt_supervisor *s, const size_t *cases, size_t count,
                      struct kt_error *err)
{
    struct kt_map seen = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct kt_capture capture;
        read_outline(s, cases[i], &capture);
        status = add_spans(s, &capture, &seen, err);
        kt_capture_clear(&capture);
    }
    kt_map_clear(&seen);
    return status;
}

static void describe_first_case(struct kt_supervisor *s, size_t index)
{
    struct kt_capture_file *file = NULL;
    if (kt_group_open(s->group, index, &file, &(struct kt_error){ 0 }) < 0)
        return;
    const struct kt_capture *capture = kt_capture_file_capture(file);
    s->open.compute_capability = capture->info.compute_capability;
    KT_EACH (buffer, capture->buffers)
        s->open.memory_size += s->open.many_cases ? 0 : buffer->size;
    kt_capture_file_close(file);
}

int kt_supervisor_open(const struct kt_supervisor_setup *setup, struct kt_supervisor **out,
                       struct kt_error *err)
{
    struct kt_supervisor *s = calloc(1, sizeof(*s));
    enum kt_output output = setup->worker.output;
    if (!s)
        return kt_no_memory(err);
    s->group = setup->group;
    s->worker_setup = setup->worker;
    s->open.many_cases = setup->is_suite;
    s->open.follows_accesses = setup->follows_accesses;
    s->open.may_follow_accesses = setup->may_follow_accesses && !setup->move;
    s->open.stdout_to_stderr = output == KT_OUTPUT_TO_STDERR;
    s->open.shows_progress = output != KT_OUTPUT_TO_LOG && !setup->is_suite;
    if (output != KT_OUTPUT_TO_LOG)
        kt_occupy_closed_streams();
    describe_first_case(s, setup->cases[0]);
    if (setup->is_suite)
        s->read_ahead = kt_read_ahead(setup->group, setup->cases, setup->case_count);
    if (!setup->move && list_spans(s, setup->cases, setup->case_count, err) < 0) {
        kt_supervisor_close(s);
        return -1;
    }
    *out = s;
    return 0;
}

void kt_supervisor_close(struct kt_supervisor *s)
{
    if (!s)
        return;
    kt_worker_stop(&s->worker);
    if (s->read_ahead)
        fclose(s->read_ahead);
    free(s->spans.items);
    free(s);
}

/* For a request that is about no case, and so has to succeed. */
static int prepare(struct kt_supervisor *s, const struct kt_message *request,
                   struct kt_reply *reply, struct kt_error *err)
{
    enum kt_exchange exchange = kt_worker_exchange(&s->worker, request, reply, err);
    if (exchange == KT_EXCHANGE_FAILED)
        return -1;
    if (exchange != KT_EXCHANGE_REPLIED)
        return kt_fail_unavailable(err, "a worker ended before it had begun (%s)",
                                   s->worker.ending);
    if (reply->status == KT_REPLY_DONE)
        return 0;
    *err = reply->error;
    return -1;
}

/* What occupies an address is usually one of the worker's own libraries, which the next worker has
 * elsewhere. */
static int start_worker(struct kt_supervisor *s, struct kt_error *err)
{
    struct kt_message request = { .kind = KT_MESSAGE_OPEN,
                                  .body.open = s->open,
                                  .extra = s->spans.items,
                                  .extra_size = s->spans.count * sizeof(*s->spans.items) };
    struct kt_reply reply = { 0 };
    if (s->worker_setup.serve_here && s->workers_started)
        return kt_fail_unavailable(err,
                                   "the replay needs a new process, which a debugger would miss");
    s->worker_has_build = false;
    for (int restarts = 0; !s->worker.running; restarts++) {
        request.body.open.may_move = restarts == KT_RESTART_LIMIT || s->worker_setup.serve_here;
        s->workers_started++;
        if (kt_worker_start(&s->worker, &s->worker_setup, err) < 0 ||
            prepare(s, &request, &reply, err) < 0)
            return -1;
    }
    s->capability = reply.compute_capability;
    if (!reply.has_addresses && !s->has_said_moving) {
        kt_log("some of the recorded addresses are taken in the replaying process; moving, as with "
               "--move");
        s->has_said_moving = true;
    }
    return 0;
}

static int compile(struct kt_supervisor *s, const struct kt_capture *capture, struct kt_error *err)
{
    struct kt_build *build = s->build;
    if (!kt_build_needs_compiling(build, capture, s->capability))
        return 0;
    s->worker_has_build = false;
    build->compiled.misfit = KT_CAUSE_NONE;
    if (kt_build_check_unchanged(build, err) < 0)
        return -1;
    int status = kt_build_compile(build, capture, s->capability, err);
    if (build->compiled.messages)
        kt_output_relay(s->worker_setup.output, build->compiled.messages);
    return status;
}

static int send_build(struct kt_supervisor *s, struct kt_error *err)
{
    struct kt_build *build = s->build;
    struct kt_message request = { .kind = KT_MESSAGE_LOAD_CODE };
    struct kt_code_request *code = &request.body.code;
    struct kt_reply reply;
    memset(code, 0, sizeof(*code));
    if (build->path &&
        (kt_path(code->name, err, "%s", build->path) < 0 ||
         kt_path(code->path, err, "%s", build->real_path ? build->real_path : build->path) < 0))
        return -1;
    if (build->entry && (!build->entry[0] || strlen(build->entry) >= sizeof(code->entry)))
        return kt_fail(err, "--entry needs a name of 1 to %zu bytes", sizeof(code->entry) - 1);
    snprintf(code->entry, sizeof(code->entry), "%s", build->entry ? build->entry : "");
    if (kt_build_check_unchanged(build, err) < 0 ||
        (!kt_build_depends_on_capture(build) && compile(s, NULL, err) < 0))
        return -1;
    request.extra = build->compiled.cubin;
    request.extra_size = build->compiled.size;
    if (prepare(s, &request, &reply, err) < 0)
        return -1;
    s->worker_has_build = true;
    return 0;
}

static int need_worker(struct kt_supervisor *s, bool with_build, struct kt_error *err)
{
    if (!s->worker.running && start_worker(s, err) < 0)
        return -1;
    return with_build && !s->worker_has_build ? send_build(s, err) : 0;
}

int kt_supervisor_load_code(struct kt_supervisor *s, struct kt_build *build, struct kt_error *err)
{
    s->build = build && kt_build_is_given(build) ? build : NULL;
    s->worker_has_build = false;
    if (!s->build)
        return 0;
    if (!kt_build_depends_on_capture(build))
        return need_worker(s, true, err);
    if (access(build->path, R_OK) < 0)
        return kt_fail(err, "cannot read '%s': %s", build->path, strerror(errno));
    return need_worker(s, false, err);
}

int kt_supervisor_capability(struct kt_supervisor *s, uint32_t *capability, struct kt_error *err)
{
    if (!s->capability && need_worker(s, false, err) < 0)
        return -1;
    *capability = s->capability;
    return 0;
}

/* What the build is for one case. */
struct fitting {
    bool fits;            /* otherwise `refusal` is the reply about that case */
    bool has_other_shape; /* than the recorded one */
    struct kt_shape shape;
    struct kt_reply *refusal;
};

static int fit_build(struct kt_supervisor *s, size_t index, struct fitting *fitting,
                     struct kt_error *err)
{
    static const struct kt_build recorded_code;
    struct kt_reply *refusal = fitting->refusal;
    struct kt_capture_file *file = NULL;
    *refusal = (struct kt_reply){ .status = KT_REPLY_FAILED };
    if (kt_group_open(s->group, index, &file, &refusal->error) < 0)
        return 0;
    const struct kt_capture *capture = kt_capture_file_capture(file);
    struct kt_shape recorded = kt_build_shape(&recorded_code, capture);
    int status = 0;
    fitting->shape = recorded;
    if (!s->build || !kt_build_depends_on_capture(s->build) || compile(s, capture, err) == 0) {
        fitting->fits = true;
        fitting->shape = s->build ? kt_build_shape(s->build, capture) : recorded;
        fitting->has_other_shape = memcmp(&fitting->shape, &recorded, sizeof(recorded)) != 0;
    } else if (kt_cause_is_misfit(s->build->compiled.misfit)) {
        refusal->error = *err;
        refusal->report.verdict = KT_VERDICT_UNCHECKED;
        refusal->report.cause = s->build->compiled.misfit;
    } else {
        status = -1;
    }
    kt_capture_file_close(file);
    return status;
}

int kt_supervisor_default_shape(struct kt_supervisor *s, size_t index, struct kt_shape *shape,
                                struct kt_error *err)
{
    struct fitting fitting = { .refusal = &(struct kt_reply){ 0 } };
    int status = fit_build(s, index, &fitting, err);
    *shape = fitting.shape;
    return status;
}

static int locate(const struct kt_supervisor *s, size_t index, struct kt_case_location *location,
                  struct kt_error *err)
{
    const struct kt_group *group = s->group;
    kt_read_ahead_get(s->read_ahead, index, &location->parsed);
    if (!group->suite)
        return kt_path(location->path, err, "%s", group->files.items[index]);
    location->in_suite = true;
    location->suite_index = group->first + index;
    return kt_path(location->path, err, "%s", kt_suite_path(group->suite));
}

/* Sends a request about a case, to a new worker if the one at hand cannot take it. */
static int ask(struct kt_supervisor *s, const struct kt_message *request, bool with_build,
               struct kt_reply *reply, bool *died, struct kt_error *err)
{
    for (;;) {
        bool is_new = !s->worker.running;
        if (need_worker(s, with_build, err) < 0)
            return -1;
        enum kt_exchange exchange = kt_worker_exchange(&s->worker, request, reply, err);
        *died = exchange != KT_EXCHANGE_REPLIED;
        if (exchange == KT_EXCHANGE_FAILED)
            return -1;
        if (!*died && reply->status != KT_REPLY_NEEDS_NEW_WORKER)
            return 0;
        if (*died && (exchange == KT_EXCHANGE_DIED || is_new))
            break;
    }
    *reply = (struct kt_reply){ .status = KT_REPLY_DONE };
    kt_report_conclude(&reply->report, KT_VERDICT_FAULT, KT_CAUSE_FAULT,
                       "the process that replayed it ended (%s)", s->worker.ending);
    return 0;
}

/* A worker may die in the sanitizer's library, which is no fault of the code. If one without it
 * lives, the rest do without it too. */
static int ask_for_verdict(struct kt_supervisor *s, const struct kt_message *request,
                           struct kt_reply *reply, bool *died, struct kt_error *err)
{
    if (ask(s, request, s->build != NULL, reply, died, err) < 0)
        return -1;
    if (!*died || !s->open.may_follow_accesses)
        return 0;
    s->open.may_follow_accesses = false;
    int status = ask(s, request, s->build != NULL, reply, died, err);
    s->open.may_follow_accesses = *died;
    return status;
}

int kt_supervisor_judge(struct kt_supervisor *s, size_t index,
                        const struct kt_judge_options *options, struct kt_reply *reply, bool *died,
                        struct kt_error *err)
{
    struct kt_message request = {
        .kind = KT_MESSAGE_JUDGE,
        .body.judge = { .other_code = s->build != NULL, .options = *options },
        .extra = options->compare.views,
        .extra_size = options->compare.view_count * sizeof(*options->compare.views),
    };
    struct fitting fitting = { .refusal = reply };
    *died = false;
    if (s->build && kt_build_depends_on_capture(s->build)) {
        if (fit_build(s, index, &fitting, err) < 0)
            return -1;
        if (!fitting.fits)
            return 0;
    }
    if (fitting.has_other_shape && !options->has_shape) {
        request.body.judge.options.has_shape = true;
        request.body.judge.options.shape = fitting.shape;
    }
    if (locate(s, index, &request.body.judge.location, err) < 0 ||
        ask_for_verdict(s, &request, reply, died, err) < 0)
        return -1;
    if (reply->status != KT_REPLY_DONE || !reply->report.needs_recorded_run)
        return 0;

    struct kt_reply second;
    bool died_too;
    request.kind = KT_MESSAGE_JUDGE_RECORDED_CODE;
    request.extra = &reply->report;
    request.extra_size = sizeof(reply->report);
    if (ask(s, &request, false, &second, &died_too, &(struct kt_error){ 0 }) == 0 && !died_too &&
        second.status == KT_REPLY_DONE)
        reply->report = second.report;
    return 0;
}

int kt_supervisor_try_without(struct kt_supervisor *s, size_t index, const struct kt_trial *trial,
                              struct kt_reply *reply, bool *died, struct kt_error *err)
{
    struct kt_message request = {
        .kind = KT_MESSAGE_TRY_WITHOUT,
        .body.trial = { .timeout = trial->timeout, .poison = trial->poison },
        .extra = trial->dropped,
        .extra_size = trial->digest_count * sizeof(*trial->dropped),
    };
    if (locate(s, index, &request.body.trial.location, err) < 0)
        return -1;
    return ask(s, &request, false, reply, died, err);
}

static int ask_or_fail(struct kt_supervisor *s, const struct kt_message *request,
                       struct kt_reply *reply, struct kt_error *err)
{
    bool died;
    if (ask(s, request, false, reply, &died, err) < 0)
        return -1;
    if (died)
        return kt_fail_unavailable(err, "%s", reply->report.reason);
    if (reply->status == KT_REPLY_DONE)
        return 0;
    *err = reply->error;
    return -1;
}

int kt_supervisor_cut(struct kt_supervisor *s, size_t index, size_t operation, const char *path,
                      struct kt_error *err)
{
    struct kt_message request = { .kind = KT_MESSAGE_CUT, .body.cut.operation = operation };
    struct kt_reply reply;
    if (locate(s, index, &request.body.cut.location, err) < 0 ||
        kt_path(request.body.cut.path, err, "%s", path) < 0)
        return -1;
    return ask_or_fail(s, &request, &reply, err);
}

int kt_supervisor_history(struct kt_supervisor *s, size_t index,
                          const struct kt_history_query *query, uint64_t timeout,
                          struct kt_history *history, struct kt_error *err)
{
    struct kt_message request = { .kind = KT_MESSAGE_HISTORY,
                                  .body.history = { .timeout = timeout, .query = *query } };
    struct kt_reply reply;
    if (locate(s, index, &request.body.history.location, err) < 0 ||
        ask_or_fail(s, &request, &reply, err) < 0)
        return -1;
    *history = (struct kt_history){ .summary = reply.history };
    history->writes.items = s->worker.extra;
    history->writes.count = history->writes.capacity =
        s->worker.extra_size / sizeof(*history->writes.items);
    s->worker.extra = NULL;
    return 0;
}

int kt_supervisor_check(struct kt_supervisor *s, size_t index, const struct kt_check_query *query,
                        const char *path, struct kt_error *err)
{
    struct kt_message request = { .kind = KT_MESSAGE_CHECK, .body.check.query = *query };
    struct kt_reply reply = { 0 };
    if (locate(s, index, &request.body.check.location, err) < 0 ||
        kt_path(request.body.check.path, err, "%s", path) < 0)
        return -1;
    int status = ask_or_fail(s, &request, &reply, err);
    if (reply.retry.in_lockstep) {
        kt_log("checking again, one launch at a time");
        kt_worker_stop(&s->worker);
        request.body.check.query.is_in_lockstep = true;
        status = ask_or_fail(s, &request, &reply, err);
    }
    if (status < 0 || !reply.retry.end)
        return status;
    kt_log("examining the suspects from before the launch that failed");
    kt_worker_stop(&s->worker);
    request.body.check.query.is_in_lockstep = true;
    request.body.check.query.end = reply.retry.end;
    if (ask_or_fail(s, &request, &reply, err) < 0)
        kt_log("warning: they cannot be examined: %s", err->message);
    return 0;
}

int kt_supervisor_mask(struct kt_supervisor *s, size_t index, const char *path,
                       struct kt_error *err)
{
    struct kt_message request = { .kind = KT_MESSAGE_USAGE };
    struct kt_reply reply;
    if (locate(s, index, &request.body.usage.location, err) < 0 ||
        kt_path(request.body.usage.path, err, "%s", path) < 0)
        return -1;
    return ask_or_fail(s, &request, &reply, err);
}

int kt_supervisor_usage(struct kt_supervisor *s, size_t index, struct kt_usage_rows *rows,
                        struct kt_error *err)
{
    if (kt_supervisor_mask(s, index, "", err) < 0)
        return -1;
    *rows = (struct kt_usage_rows){ s->worker.extra, s->worker.extra_size / sizeof(*rows->items) };
    s->worker.extra = NULL;
    return 0;
}
