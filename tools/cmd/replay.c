/* `ktrace replay`: a user of <ktrace/replay.h>, with a session of one case. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/session.h"
#include "common/cuda/driver.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "replay/source/load_types.h"
#include "replay/suite/shape_rule.h"
#include "tools/cmd/command.h"
#include "tools/cmd/open_capture.h"
#include "tools/cmd/replay_check.h"
#include "tools/output/describe.h"
#include "tools/output/recording_output.h"
#include "tools/output/where_output.h"

enum {
    JSON,
    MOVE,
    WAIT,
    WITH,
    ENTRY,
    NVCC_FLAGS,
    PARAM,
    RTOL,
    ATOL,
    AS,
    REPEAT,
    TIME,
    WARM,
    GRID,
    BLOCK,
    SHARED,
    SOURCE,
    PERTURB,
    NO_POISON,
    ONCE,
    CHECK,
    SUPPRESS,
};

extern const struct kt_command kt_replay_command;

struct numbers {
    uint64_t wait, repeat;
    double rtol, atol;
};

static int read_numbers(const char *const *values, struct numbers *numbers, struct kt_error *err)
{
    if (values[WAIT] && kt_parse_seconds(values[WAIT], &numbers->wait, err) < 0)
        return kt_error_wrap(err, "--wait");
    if (values[REPEAT] && kt_parse_count(values[REPEAT], &numbers->repeat, err) < 0)
        return kt_error_wrap(err, "--repeat");
    if (numbers->repeat > KT_REPEAT_LIMIT)
        return kt_fail(err, "--repeat: the limit is %d", KT_REPEAT_LIMIT);
    if (values[RTOL] && kt_parse_tolerance(values[RTOL], &numbers->rtol, err) < 0)
        return kt_error_wrap(err, "--rtol");
    if (values[ATOL] && kt_parse_tolerance(values[ATOL], &numbers->atol, err) < 0)
        return kt_error_wrap(err, "--atol");
    return 0;
}

static struct kt_shape_rule shape_rule_of(const char *const *values)
{
    return (struct kt_shape_rule){ { values[GRID], values[BLOCK], values[SHARED] } };
}

/* This follows the loading of the code, which may have a block and a shared size of its own. */
static int set_shape(const char *const *values, ktrace_session *session, struct kt_error *err)
{
    struct kt_shape_rule rule = shape_rule_of(values);
    struct kt_shape_names names = { .source = values[SOURCE],
                                    .code = values[WITH],
                                    .parameters = &session->build.parameters };
    struct kt_shape *shape = &session->options.shape;
    if (!session->options.has_shape || !session->supervisor)
        return 0;
    int status = kt_supervisor_default_shape(session->supervisor, 0, shape, err) < 0
                     ? -1
                     : kt_shape_rule_apply(&rule, &names, &session->capture->inspector, shape, err);
    kt_shape_names_free(&names);
    return status;
}

static int load_types(const struct kt_invocation *invocation, struct kt_inspector *inspector,
                      struct kt_error *err)
{
    const char *source = invocation->values[SOURCE];
    return source ? kt_inspector_load_types(inspector,
                                            &(struct kt_source_hints){ .source = source }, err)
                  : kt_inspector_load_types_for(inspector, invocation->views, err);
}

static bool is_being_debugged(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    char line[128];
    bool traced = false;
    while (status && fgets(line, sizeof(line), status))
        if (kt_starts_with(line, "TracerPid:"))
            traced = strtol(line + strlen("TracerPid:"), NULL, 10) != 0;
    if (status)
        fclose(status);
    return traced;
}

static int configure(const struct kt_invocation *invocation, const struct numbers *numbers,
                     ktrace_session *session, struct kt_error *err)
{
    const char *const *values = invocation->values;
    ktrace_error error;
    double seconds = (double)numbers->wait / (double)KT_SECOND;
    struct kt_shape_rule rule = shape_rule_of(values);
    session->options.has_shape = kt_shape_rule_is_given(&rule);
    session->parameters = invocation->parameters;
    bool is_debugged = is_being_debugged();
    session->spares_poison = values[NO_POISON] || values[ONCE] || is_debugged;
    /* cuda-gdb follows only the process that it started, and its user may stay at a breakpoint for
     * any length of time. */
    if (is_debugged) {
        kt_forget_injection();
        session->worker.serve_here = kt_worker_serve;
        session->options.timeout = KT_NO_TIMEOUT;
    }
    if (load_types(invocation, &session->capture->inspector, err) < 0 ||
        kt_shape_rule_check(&rule, err) < 0)
        return -1;
    for (const char *const *view = invocation->views; *view; view++)
        if (ktrace_session_add_view(session, *view, &error) < 0)
            return kt_fail_from_api(err, &error);
    if (((values[RTOL] || values[ATOL]) &&
         ktrace_session_set_tolerance(session, numbers->rtol, numbers->atol, &error) < 0) ||
        (numbers->wait && ktrace_session_set_timeout(session, seconds, &error) < 0) ||
        ktrace_session_set_repeat(session, numbers->repeat, &error) < 0 ||
        ktrace_session_load_code(session, values[WITH], values[ENTRY], values[NVCC_FLAGS], &error) <
            0)
        return kt_fail_from_api(err, &error);
    return set_shape(values, session, err);
}

static int check_flags(const struct kt_invocation *invocation, const ktrace_capture *capture,
                       struct kt_error *err)
{
    static const int for_one_launch[] = { ENTRY, RTOL,  ATOL,   REPEAT, WARM,
                                          GRID,  BLOCK, SHARED, SOURCE, PERTURB };
    char what[32];
    for (size_t i = 0; i < KT_COUNT(for_one_launch); i++)
        if (invocation->values[for_one_launch[i]]) {
            snprintf(what, sizeof(what), "--%s is",
                     kt_replay_command.flags[for_one_launch[i]].name);
            return kt_refuse_recording(capture, what, err);
        }
    return invocation->views[0] ? kt_refuse_recording(capture, "--as is", err) : 0;
}

static void print_json(const struct kt_inspector *inspector, const struct kt_report *report)
{
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    kt_json_path(&json, "capture", kt_capture_file_path(inspector->file));
    if (!kt_capture_is_recording(inspector->capture)) {
        kt_describe_kernel(&json, &inspector->name);
        kt_where_json(&json, &inspector->stored.where);
        kt_json_number(&json, "changed_bytes", (int64_t)inspector->changed_bytes);
    }
    kt_describe_report(&json, report);
    if (kt_capture_is_recording(inspector->capture))
        kt_recording_report_json(&json, inspector->capture, report);
    kt_json_end(&json);
}

static const char *shape_origin(const ktrace_session *session)
{
    if (session->options.has_shape)
        return "the given";
    return kt_build_depends_on_capture(&session->build) ? "its build's" : "the recorded";
}

/* Says what an edit cannot have changed, and what may differ without one. */
static void explain_build(const ktrace_session *session, const char *kernel)
{
    const struct kt_build *build = &session->build;
    kt_log("ran %.300s with the recorded arguments and %s launch shape; host code is not tested",
           kernel, shape_origin(session));
    if (kt_build_depends_on_capture(build) && !build->parameters.count)
        kt_log("it has the recorded constexprs and num_warps; --param NAME=VALUE gives others");
    if (build->path && kt_is_cuda_source(build->path) && !build->nvcc_flags &&
        session->reply.report.verdict == KT_VERDICT_DIFFERS)
        kt_log("it was compiled with nvcc's defaults; if the application has other flags, such as "
               "--use_fast_math, give them with --nvcc-flags ('ktrace generate' finds them)");
}

static int replay(const struct kt_invocation *invocation, ktrace_capture **capture,
                  ktrace_session **session, struct kt_error *err)
{
    const char *const *values = invocation->values;
    struct numbers numbers = { 0 };
    const ktrace_result *result;
    ktrace_error error;
    /* What the kernel prints must not get into the JSON. */
    unsigned session_flags =
        (values[JSON] ? KTRACE_SESSION_OUTPUT_TO_STDERR : KTRACE_SESSION_INHERIT_OUTPUT) |
        (values[MOVE] ? KTRACE_SESSION_MOVE : 0);
    unsigned replay_flags =
        (values[TIME] ? KTRACE_REPLAY_TIME : 0) | (values[WARM] ? KTRACE_REPLAY_WARM : 0) |
        (values[ONCE] ? KTRACE_REPLAY_ONCE : 0) | (values[PERTURB] ? KTRACE_REPLAY_PERTURB : 0);
    if (read_numbers(values, &numbers, err) < 0)
        return -1;
    if (kt_open_capture_or_recording(invocation->operands[0], capture, err) < 0 ||
        check_flags(invocation, *capture, err) < 0)
        return -1;
    if (ktrace_session_open(*capture, session_flags, session, &error) < 0)
        return kt_fail_from_api(err, &error);
    struct kt_inspector *inspector = &(*capture)->inspector;
    if (configure(invocation, &numbers, *session, err) < 0)
        return -1;
    if (ktrace_session_replay(*session, replay_flags, &result, &error) < 0)
        return kt_fail_from_api(err, &error);

    const struct kt_report report = (*session)->reply.report;
    if (result->kernel)
        explain_build(*session, result->kernel);
    if (report.recording.swapped_launches)
        kt_log("ran %" PRIu64 " %s of the new code in %" PRIu64 " %s; host code is not tested",
               report.recording.swapped_kernels,
               kt_plural(report.recording.swapped_kernels, "kernel", "kernels"),
               report.recording.swapped_launches,
               kt_plural(report.recording.swapped_launches, "launch", "launches"));
    /* A worker on a thread of this process has stdout until it ends. */
    ktrace_session_close(*session);
    *session = NULL;
    if (values[JSON])
        print_json(inspector, &report);
    else if ((*capture)->info.is_recording)
        kt_recording_report_print(inspector->capture, &report);
    else
        kt_report_write(stdout, &report, inspector->changed_bytes);
    return (int)kt_verdict_exit_code(report.verdict);
}

static int check(const struct kt_invocation *invocation, struct kt_error *err)
{
    const char *const *values = invocation->values;
    struct numbers numbers = { 0 };
    for (int flag = 0; flag < CHECK; flag++)
        if (values[flag] && flag != JSON && flag != WAIT)
            return kt_fail(err, "--check runs the recorded code as it is, so --%s does not apply",
                           kt_replay_command.flags[flag].name);
    if (read_numbers(values, &numbers, err) < 0)
        return -1;
    return kt_replay_check(&(struct kt_replay_check_request){ invocation->operands[0],
                                                              values[CHECK], values[SUPPRESS],
                                                              numbers.wait, values[JSON] != NULL },
                           err);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    if (invocation->values[CHECK])
        return check(invocation, err);
    if (invocation->values[SUPPRESS])
        return kt_fail(err, "--suppress needs --check");
    ktrace_capture *capture = NULL;
    ktrace_session *session = NULL;
    int status = replay(invocation, &capture, &session, err);
    ktrace_session_close(session);
    ktrace_capture_close(capture);
    return status;
}

const struct kt_command kt_replay_command = {
    .name = "replay",
    .usage = "CAPTURE [OPTION...]",
    .summary = "run a capture or a recording again, and compare with what the application wrote",
    .operand = "CAPTURE",
    .flags = {
        [JSON] = KT_FLAG_JSON,
        [MOVE] = { "move", 0, NULL, "use fresh allocations and patch pointers (for compute-sanitizer)" },
        [WAIT] = { "wait", 0, "SECONDS", "how long the kernel may take (default 60)" },
        [WITH] = { "with", 0, "CODE", "other code: a .cu, Triton .py, cubin, fatbin or PTX file, or a program" },
        [ENTRY] = { "entry", 0, "NAME", "another kernel or instantiation, such as 'blur<4>'" },
        [NVCC_FLAGS] = { "nvcc-flags", 0, "FLAGS", "for compiling a .cu file" },
        [PARAM] = KT_FLAG_PARAM,
        [RTOL] = { "rtol", 0, "NUMBER", "the relative error that a float may have, for 'close'" },
        [ATOL] = { "atol", 0, "NUMBER", "the absolute error, likewise" },
        [AS] = KT_FLAG_AS,
        [REPEAT] = { "repeat", 0, "N", "run N times, and count the distinct outputs" },
        [TIME] = { "time", 0, NULL, "time it with a flushed L2, beside the recorded code" },
        [WARM] = { "warm", 0, NULL, "the same, without the flush" },
        [GRID] = KT_FLAG_GRID,
        [BLOCK] = KT_FLAG_BLOCK,
        [SHARED] = KT_FLAG_SHARED,
        [SOURCE] = KT_FLAG_SOURCE,
        [PERTURB] = KT_FLAG_PERTURB,
        [NO_POISON] = KT_FLAG_NO_POISON,
        [ONCE] = { "once", 0, NULL, "for profilers: run nothing more after a difference, and wait without limit" },
        [CHECK] = { "check", 0, "[=WHICH]", "find 'races', breaches of 'bounds' and reads before 'init' (default: all)" },
        [SUPPRESS] = KT_FLAG_SUPPRESS,
    },
    .run = run,
};
