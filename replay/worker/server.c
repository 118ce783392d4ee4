#include "replay/worker/server.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/store/check_file.h"
#include "common/util/files.h"
#include "common/util/log.h"
#include "replay/access/masked_capture.h"
#include "replay/access/sanitizer.h"
#include "replay/code/find_kernel.h"
#include "replay/engine/attempt.h"
#include "replay/recording/cut.h"
#include "replay/recording/nan_history.h"
#include "replay/recording/verdict.h"
#include "replay/worker/challenges.h"
#include "replay/worker/gpu_verify.h"
#include "replay/worker/open_case.h"

#define LOADING_TIME (3600 * KT_SECOND) /* the driver may have to compile PTX */
/* A smaller replay gains little from digests on the GPU, and so shows a profiler only its own
 * kernel. */
#define LARGE_REPLAY (64 * KT_MIB)

struct worker {
    int socket;
    int saved_stdout; /* or -1 */
    bool many_cases;
    struct kt_session *session;
    struct kt_gpu_verify verify;
    struct kt_error no_sanitizer; /* its message is empty if that has been started */
    struct kt_challenges challenges;

    struct kt_code_file code;
    struct kt_code_request wanted_code;

    struct kt_open_case open;
    bool mounted;
    size_t cases; /* that have been mounted */
    uint64_t context_hash;

    /* Of the request that is being served. */
    uint64_t timeout;
    struct kt_message answer;
    struct kt_reply *reply; /* the body of `answer` */
};

static void say_working(const struct worker *w, uint64_t nanoseconds, uint64_t bytes)
{
    struct kt_message message; /* not initialised whole, since it is large and sent often */
    message.kind = KT_MESSAGE_WORKING;
    message.body.working = (struct kt_working){ .nanoseconds = nanoseconds, .bytes = bytes };
    message.extra = NULL;
    message.extra_size = 0;
    kt_message_send(w->socket, &message, &(struct kt_error){ 0 });
}

static void heartbeat(void *context)
{
    const struct worker *w = context;
    say_working(w, w->timeout, kt_replay_size(&w->open.plan.replay));
}

static const bool *match(void *context, const struct kt_match_query *query)
{
    struct worker *w = context;
    const struct kt_variation *variation = kt_variation_of(query->replay);
    struct kt_match_query original = *query;
    original.replay = &w->open.plan.replay;
    if ((!w->many_cases && kt_replay_size(query->replay) < LARGE_REPLAY) ||
        !kt_gpu_verify_match(&w->verify, &original))
        return NULL;
    if (variation)
        kt_variation_unmatch(variation, query->phase, w->verify.matches.items);
    return w->verify.matches.items;
}

static void context_renewed(void *context)
{
    struct worker *w = context;
    kt_gpu_verify_free(&w->verify);
    w->verify = (struct kt_gpu_verify){ .only_unchanged = !w->many_cases };
}

static int start_sanitizer(struct worker *w, const struct kt_open_request *request,
                           struct kt_error *err)
{
    struct kt_error failure;
    if (request->follows_accesses)
        return kt_sanitizer_start(err);
    if (!request->may_follow_accesses || kt_sanitizer_has_rival())
        kt_error_set(&w->no_sanitizer, KT_EXIT_UNAVAILABLE,
                     "accesses are not followed under another tool, with --move, or after the "
                     "sanitizer has crashed");
    else if (kt_sanitizer_start(&failure) < 0)
        w->no_sanitizer = failure;
    return 0;
}

static int open_session(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    const struct kt_open_request *request = &message->body.open;
    struct kt_session_setup setup = {
        .compute_capability = request->compute_capability,
        .spans = { .items = (struct kt_span *)message->extra,
                   .count = message->extra_size / sizeof(struct kt_span) },
        .hooks = { .match_inputs = request->many_cases ? match : NULL,
                   .match_outputs = match,
                   .heartbeat = heartbeat,
                   .context_renewed = context_renewed,
                   .context = w },
    };
    w->many_cases = request->many_cases;
    w->verify.only_unchanged = !request->many_cases;
    if (request->shows_progress)
        kt_progress_enable();
    if (request->stdout_to_stderr) {
        w->saved_stdout = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    w->reply->is_last = true;
    if (start_sanitizer(w, request, err) < 0 || kt_session_open(&setup, &w->session, err) < 0)
        return -1;
    w->reply->compute_capability = kt_session_capability(w->session);
    w->reply->has_addresses = kt_session_has_addresses(w->session);
    if (!w->reply->has_addresses && !request->may_move)
        return 0;
    if (kt_session_start(w->session, request->memory_size, err) < 0)
        return -1;
    w->reply->is_last = false;
    return 0;
}

/* Without a path the code is each case's own cubin, which find_other_code() opens. */
static int load_code(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    const char *path = message->body.code.path;
    char *bytes = (char *)message->extra;
    size_t size = message->extra_size;
    message->extra = NULL;
    w->wanted_code = message->body.code;
    kt_code_file_close(&w->code);
    if (!path[0]) {
        free(bytes);
        return 0;
    }
    say_working(w, LOADING_TIME, 0);
    if (!bytes && kt_read_file(path, KT_CUBIN_LIMIT, &bytes, &size, err) < 0)
        return -1;
    return kt_code_file_open(&w->code, w->wanted_code.name, bytes, size,
                             kt_session_capability(w->session), err);
}

static enum kt_lookup find_other_code(void *context, size_t index, struct kt_code *code,
                                      struct kt_error *err)
{
    struct worker *w = context;
    struct kt_kernel_query query = { .recorded = &w->open.inspector.name,
                                     .recorded_cubin = kt_open_case_symbols(&w->open),
                                     .entry = w->wanted_code.entry[0] ? w->wanted_code.entry : NULL,
                                     .index = index };
    const char *name;
    say_working(w, LOADING_TIME, 0);
    if (!w->wanted_code.path[0]) {
        kt_code_file_close(&w->code);
        if (kt_code_file_open_recorded(&w->code, w->open.plan.replay.cubin, err) < 0)
            return KT_LOOKUP_FAILED;
    }
    enum kt_lookup lookup = kt_code_file_find(&w->code, &query, code, &name, err);
    if (lookup == KT_LOOKUP_FOUND)
        snprintf(w->reply->tested_kernel, sizeof(w->reply->tested_kernel), "%s", name);
    return lookup;
}

/* For a failure on the GPU's side. Earlier cases may hold the memory that this one could not get,
 * so it has a second chance in a new worker. */
static int give_up(struct worker *w, bool may_retry)
{
    w->reply->is_last = true;
    if (may_retry)
        w->reply->status = KT_REPLY_NEEDS_NEW_WORKER;
    return -1;
}

static int read_case(struct worker *w, const struct kt_case_location *location,
                     struct kt_error *err)
{
    if (kt_open_case_read(&w->open, location, err) < 0)
        return -1;
    say_working(w, 0, 2 * kt_replay_size(&w->open.plan.replay));
    return w->many_cases ? kt_open_case_verify(&w->open, err) : 0;
}

/* A case stays mounted after its request, because the next one is often about it too. */
static int mount_case(struct worker *w, const struct kt_case_location *location,
                      struct kt_error *err)
{
    if (w->mounted && kt_open_case_is_at(&w->open, location)) {
        kt_case_identify(&w->reply->identity, &w->open.inspector);
        return kt_open_case_drop(&w->open, NULL, KT_POISON, err);
    }
    if (!kt_session_takes_more_cases(w->session))
        return give_up(w, true);
    kt_session_unmount(w->session);
    w->mounted = false;
    int status = read_case(w, location, err);
    if (w->open.inspector.capture)
        kt_case_identify(&w->reply->identity, &w->open.inspector);
    if (status < 0)
        return -1;
    uint64_t context_hash = kt_open_case_context_hash(&w->open);
    if (w->cases && context_hash != w->context_hash)
        return give_up(w, true);
    w->context_hash = context_hash;
    w->cases++;
    if (kt_session_mount(w->session, &w->open.plan.replay, err) < 0)
        return give_up(w, w->cases > 1);
    w->mounted = true;
    return 0;
}

/* Close the player, also after a failure. */
static int open_player(struct worker *w, struct kt_player *player, struct kt_error *err)
{
    *player = (struct kt_player){ .session = w->session,
                                  .inspector = &w->open.inspector,
                                  .index = &w->open.index,
                                  .digester = &w->verify.digester,
                                  .timeout = w->timeout };
    say_working(w, LOADING_TIME, 0);
    return kt_player_open(player, err);
}

static int judge_recording(struct worker *w, const struct kt_judge_request *request,
                           struct kt_error *err)
{
    struct kt_player player;
    if (request->other_code && w->wanted_code.entry[0])
        return kt_fail(err, "--entry is for one launch; name one as RUN:ID");
    w->timeout = kt_judge_timeout(&request->options);
    int status = open_player(w, &player, err);
    if (status == 0)
        status = kt_judge_recording(&player, &request->options, &w->open.code,
                                    request->other_code ? &w->code : NULL, &w->reply->report, err);
    kt_player_close(&player);
    return status;
}

static int judge_launch(struct worker *w, const struct kt_judge_request *request,
                        struct kt_error *err)
{
    struct kt_code_finder finder = { .find = find_other_code, .context = w };
    struct kt_challenge_request asked = { .session = w->session,
                                          .capture = w->open.inspector.capture,
                                          .options = &request->options,
                                          .finder = request->other_code ? &finder : NULL,
                                          .no_sanitizer = w->no_sanitizer.message[0]
                                                              ? &w->no_sanitizer
                                                              : NULL };
    struct kt_challenge *challenge = kt_challenges_find(&w->challenges, request);
    return challenge ? kt_challenge_judge(challenge, &asked, &w->reply->report, err)
                     : kt_no_memory(err);
}

static int judge(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    struct kt_judge_request *request = &message->body.judge;
    struct kt_report *report = &w->reply->report;
    request->options.compare.views = message->extra;
    request->options.compare.view_count = message->extra_size / sizeof(struct kt_view);
    w->timeout = request->options.timeout;
    if (mount_case(w, &request->location, err) < 0)
        return -1;
    if (request->options.operation >= w->open.plan.replay.operation_count)
        return kt_fail(err, "the capture has no operation %zu", request->options.operation);
    if ((kt_capture_is_recording(w->open.inspector.capture) ? judge_recording(w, request, err)
                                                            : judge_launch(w, request, err)) == 0)
        return 0;
    /* A search has many candidates that the GPU refuses, and a new worker would not help those. */
    if (kt_cause_is_misfit(report->cause) || request->options.screens)
        return -1;
    return give_up(w, w->cases > 1 && !report->runs);
}

static int judge_recorded_code(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    const struct kt_judge_request *request = &message->body.judge;
    if (message->extra_size != sizeof(w->reply->report))
        return kt_fail(err, "the request has no report");
    memcpy(&w->reply->report, message->extra, sizeof(w->reply->report));
    w->timeout = request->options.timeout;
    if (mount_case(w, &request->location, err) < 0)
        return -1;
    kt_judge_recorded_code(w->session, &request->options, &w->reply->report);
    return 0;
}

static int try_without(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    const struct kt_trial_request *request = &message->body.trial;
    struct kt_attempt attempt;
    w->timeout = request->timeout;
    if (mount_case(w, &request->location, err) < 0)
        return -1;
    if (kt_capture_is_recording(w->open.inspector.capture))
        return kt_fail_unavailable(err, "a recording cannot be shrunk; name one launch as RUN:ID");
    if (message->extra_size != w->open.inspector.capture->digests.count * sizeof(bool))
        return kt_fail(err, "'%s' changed while it was being replayed", request->location.path);
    if (kt_open_case_drop(&w->open, message->extra, request->poison, err) < 0)
        return -1;
    struct kt_code recorded = kt_replay_recorded_code(&w->open.plan.replay, 0);
    if (kt_attempt(w->session, &recorded, request->timeout,
                   &(struct kt_compare_options){ .first_only = true }, &attempt,
                   err) != KT_ATTEMPT_RAN)
        return give_up(w, false);
    w->reply->report.error = attempt.run.error;
    w->reply->report.memory = attempt.memory;
    return 0;
}

static int mount_launch(struct worker *w, const struct kt_case_location *location, size_t operation,
                        struct kt_error *err)
{
    if (mount_case(w, location, err) < 0)
        return -1;
    const struct kt_capture *capture = w->open.inspector.capture;
    if (operation >= capture->operations.count ||
        capture->operations.items[operation].kind != KT_OPERATION_LAUNCH)
        return kt_fail(err, "'%s' changed while it was being replayed", location->path);
    return 0;
}

static int cut(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    const struct kt_cut_request *request = &message->body.cut;
    struct kt_player player;
    w->timeout = KT_DEFAULT_TIMEOUT;
    if (mount_launch(w, &request->location, request->operation, err) < 0)
        return -1;
    int status = open_player(w, &player, err);
    if (status == 0)
        status = kt_cut_launch(&player, &w->open.code, request->operation, request->path, err);
    kt_player_close(&player);
    return status;
}

static int find_history(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    const struct kt_history_request *request = &message->body.history;
    const struct kt_history_query *query = &request->query;
    struct kt_history history = { 0 };
    struct kt_player player;
    w->timeout = request->timeout;
    if (mount_launch(w, &request->location, query->operation, err) < 0)
        return -1;
    int status = open_player(w, &player, err);
    if (status == 0)
        status = (query->follows_nan ? kt_nan_history_find : kt_history_find)(&player, query,
                                                                              &history, err);
    kt_player_close(&player);
    w->reply->history = history.summary;
    w->answer.extra = history.writes.items;
    w->answer.extra_size = history.writes.count * sizeof(*history.writes.items);
    return status;
}

static int check(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    const struct kt_check_request *request = &message->body.check;
    struct kt_check_result result = { 0 }, failed = { 0 };
    struct kt_player player = { 0 };
    w->timeout = request->query.timeout;
    if (mount_case(w, &request->location, err) < 0)
        return -1;
    const struct kt_capture *capture = w->open.inspector.capture;
    bool is_recording = kt_capture_is_recording(capture);
    int status = is_recording ? open_player(w, &player, err) : 0;
    if (status == 0)
        status = kt_check_run(w->session, capture, is_recording ? &player : NULL, &request->query,
                              &result, &w->reply->retry, err);
    if (status == 0 && request->query.end &&
        (status = kt_check_file_read(request->path, &failed, err)) == 0)
        status = kt_check_add_failure(&result, &failed, err);
    if (status == 0)
        status = kt_check_file_write(request->path, &result, err);
    kt_player_close(&player);
    kt_check_result_clear(&result);
    kt_check_result_clear(&failed);
    return status;
}

static int write_masked(struct worker *w, const struct kt_usage *usage, const char *path,
                        struct kt_error *err)
{
    struct kt_case_location masked = { 0 };
    struct kt_attempt attempt;
    say_working(w, 0, 4 * kt_replay_size(&w->open.plan.replay));
    if (kt_path(masked.path, err, "%s", path) < 0 ||
        kt_masked_capture_write(w->open.inspector.file, usage, path, err) < 0 ||
        mount_case(w, &masked, err) < 0)
        return -1;
    struct kt_code recorded = kt_replay_recorded_code(&w->open.plan.replay, 0);
    if (kt_attempt(w->session, &recorded, w->timeout,
                   &(struct kt_compare_options){ .first_only = true }, &attempt,
                   err) != KT_ATTEMPT_RAN)
        return give_up(w, false);
    if (kt_session_is_lost(w->session) || attempt.memory.differing_bytes)
        return kt_fail_unavailable(err, "with only the bytes that it read, its replay differs");
    return 0;
}

static int find_usage(struct worker *w, struct kt_message *message, struct kt_error *err)
{
    const struct kt_usage_request *request = &message->body.usage;
    struct kt_usage usage = { 0 };
    struct kt_usage_row *rows = NULL;
    w->timeout = KT_DEFAULT_TIMEOUT;
    if (mount_case(w, &request->location, err) < 0)
        return -1;
    const struct kt_capture *capture = w->open.inspector.capture;
    size_t row_count = capture->tensors.count + capture->buffers.count;
    if (kt_capture_is_recording(capture))
        return kt_fail(err, "it is a recording; name one of its launches as RUN:ID");
    int status = kt_usage_observe(w->session, capture, w->timeout, &usage, err);
    if (status == 0)
        status = request->path[0] ? write_masked(w, &usage, request->path, err)
                                  : kt_usage_count(&usage, w->session, capture, &rows, err);
    kt_usage_free(&usage);
    w->answer.extra = rows;
    w->answer.extra_size = rows ? row_count * sizeof(*rows) : 0;
    return status;
}

/* Each fills in w->reply. It may take over the message's extra bytes, and then sets them to NULL.
 */
static int (*const handlers[])(struct worker *w, struct kt_message *message,
                               struct kt_error *err) = {
    [KT_MESSAGE_OPEN] = open_session,
    [KT_MESSAGE_LOAD_CODE] = load_code,
    [KT_MESSAGE_JUDGE] = judge,
    [KT_MESSAGE_JUDGE_RECORDED_CODE] = judge_recorded_code,
    [KT_MESSAGE_TRY_WITHOUT] = try_without,
    [KT_MESSAGE_CUT] = cut,
    [KT_MESSAGE_HISTORY] = find_history,
    [KT_MESSAGE_CHECK] = check,
    [KT_MESSAGE_USAGE] = find_usage,
};

/* Returns whether the worker can take another request. */
static bool serve_one(struct worker *w)
{
    struct kt_message request;
    w->answer = (struct kt_message){ .kind = KT_MESSAGE_REPLY };
    struct kt_reply *reply = w->reply = &w->answer.body.reply;
    memset(reply, 0, sizeof(*reply));
    if (kt_message_receive(w->socket, &request, &reply->error) < 0) {
        if (reply->error.exit_code == KT_EXIT_BAD_INPUT)
            kt_log("%s", reply->error.message);
        return false;
    }
    if (request.kind >= KT_COUNT(handlers) || (request.kind == KT_MESSAGE_OPEN) == !!w->session) {
        free((void *)request.extra);
        return false;
    }
    uint64_t start = kt_steady_clock();
    say_working(w, 0, 0);
    if (handlers[request.kind](w, &request, &reply->error) < 0 && reply->status == KT_REPLY_DONE)
        reply->status = KT_REPLY_FAILED;
    reply->seconds = (double)(kt_steady_clock() - start) / (double)KT_SECOND;
    if (w->session && kt_session_is_lost(w->session))
        reply->is_last = true;
    free((void *)request.extra);
    fflush(stdout); /* what the kernel printed comes before its verdict */
    bool sent = kt_message_send(w->socket, &w->answer, &(struct kt_error){ 0 }) == 0;
    free((void *)w->answer.extra);
    return sent && !reply->is_last;
}

enum kt_serve_end kt_worker_serve(int socket)
{
    struct worker w = { .socket = socket, .saved_stdout = -1 };
    while (serve_one(&w))
        continue;
    bool hung = w.session && kt_session_is_hung(w.session);
    if (w.saved_stdout >= 0) {
        dup2(w.saved_stdout, STDOUT_FILENO);
        close(w.saved_stdout);
    }
    kt_session_close(w.session);
    kt_code_file_close(&w.code);
    kt_gpu_verify_free(&w.verify);
    kt_challenges_free(&w.challenges);
    kt_open_case_free(&w.open);
    return hung ? KT_SERVE_HUNG : KT_SERVE_QUIT;
}
