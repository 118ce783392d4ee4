#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cuda/driver.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "replay/code/find_kernel.h"
#include "replay/source/load_types.h"
#include "replay/worker/gpu_verify.h"
#include "replay/worker/plan.h"
#include "tools/cmd/command.h"
#include "tools/output/describe.h"

enum {
    JSON,
    MOVE,
    WAIT,
    WITH,
    ENTRY,
    NVCC_FLAGS,
    RTOL,
    ATOL,
    AS,
    REPEAT,
    TIME,
    WARM,
    GRID,
    BLOCK,
    SHARED
};

#define REPEAT_LIMIT 1000000

/* A replay, with everything that the command line adds to it. */
struct trial {
    struct kt_inspector study;
    struct kt_plan plan;
    struct kt_gpu_verify survey;
    struct kt_other_code other;
    struct kt_shape shape;
    struct kt_tensors tensors;
    struct kt_view views[KT_VIEW_LIMIT];
};

static void print_json(const struct kt_inspector *study, const struct kt_report *report)
{
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    kt_json_string(&json, "capture", kt_capture_file_path(study->file));
    kt_describe_kernel(&json, &study->name);
    kt_json_number(&json, "changed_bytes", (int64_t)study->changed_bytes);
    kt_describe_report(&json, report);
    kt_json_end(&json);
}

/* The kernel's printf() must not get into the JSON. */
static int saved_stdout = -1;

static void divert_stdout(void)
{
    saved_stdout = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static void restore_stdout(void)
{
    fflush(stdout);
    if (saved_stdout >= 0)
        dup2(saved_stdout, STDOUT_FILENO);
}

static int read_shape(const char *const *values, struct trial *t, struct kt_error *err)
{
    uint64_t shared;
    t->shape = t->plan.replay.shape;
    if (values[GRID] && kt_parse_shape(values[GRID], t->shape.grid, err) < 0)
        return kt_error_wrap(err, "--grid");
    if (values[BLOCK] && kt_parse_shape(values[BLOCK], t->shape.block, err) < 0)
        return kt_error_wrap(err, "--block");
    if (values[SHARED] && kt_parse_size(values[SHARED], &shared, err) < 0)
        return kt_error_wrap(err, "--shared");
    if (values[SHARED])
        t->shape.shared_bytes = (uint32_t)kt_min(shared, INT32_MAX);
    t->plan.replay.other_shape = values[GRID] || values[BLOCK] || values[SHARED] ? &t->shape : NULL;
    return 0;
}

static int read_code(const char *const *values, struct trial *t, struct kt_error *err)
{
    if (values[NVCC_FLAGS] && !(values[WITH] && kt_is_cuda_source(values[WITH])))
        return kt_fail(err, "--nvcc-flags needs --with FILE.cu");
    if (!values[WITH] && !values[ENTRY])
        return 0;
    t->other = (struct kt_other_code){ .path = values[WITH],
                                       .entry = values[ENTRY],
                                       .nvcc_flags = values[NVCC_FLAGS],
                                       .recorded = &t->study.name };
    t->plan.replay.choose_code = kt_other_code_choose;
    t->plan.replay.chooser = &t->other;
    return 0;
}

/* Also tried before the capture is opened, which may take a while. */
static int read_numbers(const char *const *values, struct kt_replay *replay, struct kt_error *err)
{
    if (values[WAIT] && kt_parse_seconds(values[WAIT], &replay->wait, err) < 0)
        return kt_error_wrap(err, "--wait");
    if (values[REPEAT] && kt_parse_count(values[REPEAT], &replay->repeat, err) < 0)
        return kt_error_wrap(err, "--repeat");
    if (replay->repeat > REPEAT_LIMIT)
        return kt_fail(err, "--repeat: the limit is %d", REPEAT_LIMIT);
    if (values[RTOL] && kt_parse_tolerance(values[RTOL], &replay->rtol, err) < 0)
        return kt_error_wrap(err, "--rtol");
    if (values[ATOL] && kt_parse_tolerance(values[ATOL], &replay->atol, err) < 0)
        return kt_error_wrap(err, "--atol");
    return 0;
}

static int read_flags(const struct kt_invocation *invocation, struct trial *t, struct kt_error *err)
{
    const char *const *values = invocation->values;
    struct kt_replay *replay = &t->plan.replay;
    if (read_numbers(values, replay, err) < 0 ||
        kt_inspector_load_types_for(&t->study, invocation->views, err) < 0 ||
        kt_tensors_parse(&t->study, invocation->views, &t->tensors, err) < 0)
        return -1;
    KT_EACH (tensor, t->tensors)
        t->views[replay->view_count++] = tensor->view;
    replay->views = t->views;
    replay->tolerant = values[RTOL] || values[ATOL];
    replay->time = values[TIME] || values[WARM];
    replay->warm = values[WARM] != NULL;
    replay->move = values[MOVE] != NULL;
    replay->argv = invocation->argv;
    replay->settled = values[JSON] ? divert_stdout : NULL;
    return read_shape(values, t, err) < 0 ? -1 : read_code(values, t, err);
}

static int try_it(struct trial *t, struct kt_report *report, struct kt_error *err)
{
    struct kt_error damage;
    kt_gpu_verify_offer(&t->survey, &t->plan.replay);
    int status = kt_replay_run(&t->plan.replay, report, err);
    restore_stdout();
    /* A bad file is the more useful news, and is the same on any machine. */
    if (status < 0 && err->exit_code == KT_EXIT_UNAVAILABLE &&
        kt_capture_file_verify(t->study.file, &damage) < 0)
        *err = damage;
    if (status == 0 && t->other.chosen)
        kt_log(
            "ran %.300s with the recorded arguments and %s launch shape; host code is not tested",
            t->other.chosen->full, t->plan.replay.other_shape ? "the given" : "the recorded");
    return status;
}

static int replay(const struct kt_invocation *invocation, struct trial *t, struct kt_error *err)
{
    struct kt_report report = { .verdict = KT_VERDICT_UNCHECKED };
    if (read_numbers(invocation->values, &(struct kt_replay){ 0 }, err) < 0 ||
        kt_target_inspect(invocation->operands[0], &t->study, err) < 0)
        return -1;
    if (kt_plan_make(&t->plan, &t->study, err) < 0)
        snprintf(report.reason, sizeof(report.reason), "%.500s", err->message);
    else if (read_flags(invocation, t, err) < 0 || try_it(t, &report, err) < 0)
        return -1;
    if (invocation->values[JSON])
        print_json(&t->study, &report);
    else
        kt_report_print(&t->plan.replay, &report);
    return (int)kt_verdict_exit_code(report.verdict);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct trial trial = { 0 };
    kt_forget_injection();
    int status = replay(invocation, &trial, err);
    free(trial.tensors.items);
    kt_other_code_free(&trial.other);
    kt_gpu_verify_free(&trial.survey);
    kt_plan_free(&trial.plan);
    kt_inspector_close(&trial.study);
    return status;
}

const struct kt_command kt_replay_command = {
    .name = "replay",
    .usage = "CAPTURE [OPTION...]",
    .summary = "run a captured launch again, and compare with what the application's wrote",
    .operand = "CAPTURE",
    .flags = {
        [JSON] = KT_FLAG_JSON,
        [MOVE] = { "move", 0, NULL, "use fresh allocations and patch pointers (for compute-sanitizer)" },
        [WAIT] = { "wait", 0, "SECONDS", "how long the kernel may take (default 60)" },
        [WITH] = { "with", 0, "CODE", "other code: a .cu, cubin, fatbin or PTX file, or a program" },
        [ENTRY] = { "entry", 0, "NAME", "another kernel or instantiation, such as 'blur<4>'" },
        [NVCC_FLAGS] = { "nvcc-flags", 0, "FLAGS", "for compiling a .cu file" },
        [RTOL] = { "rtol", 0, "NUMBER", "the relative error that a float may have, for 'close'" },
        [ATOL] = { "atol", 0, "NUMBER", "the absolute error, likewise" },
        [AS] = KT_FLAG_AS,
        [REPEAT] = { "repeat", 0, "N", "run N times, and count the distinct outputs" },
        [TIME] = { "time", 0, NULL, "time it with a flushed L2, beside the recorded code" },
        [WARM] = { "warm", 0, NULL, "the same, without the flush" },
        [GRID] = { "grid", 0, "SHAPE", "another grid, such as 64 or 8x8" },
        [BLOCK] = { "block", 0, "SHAPE", "another block" },
        [SHARED] = { "shared", 0, "SIZE", "another amount of dynamic shared memory" },
    },
    .run = run,
};
