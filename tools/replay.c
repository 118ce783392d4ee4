#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "replay/plan.h"
#include "tools/command.h"
#include "tools/describe.h"

enum { JSON, MOVE, WAIT };

static void print_json(const struct kt_study *study, const struct kt_report *report)
{
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    kt_json_string(&json, "verdict", kt_verdict_name(report->verdict));
    kt_json_string(&json, "reason", report->reason[0] ? report->reason : NULL);
    kt_json_string(&json, "capture", kt_capture_file_path(study->file));
    kt_describe_kernel(&json, &study->name);
    kt_json_number(&json, "error", report->error);
    kt_json_number(&json, "changed_bytes", (int64_t)study->changed_bytes);
    kt_json_number(&json, "compared_bytes", (int64_t)report->compared_bytes);
    kt_json_number(&json, "differing_bytes", (int64_t)report->differing_bytes);
    kt_json_number(&json, "moved_buffers", (int64_t)report->moved_regions);
    kt_json_number(&json, "patched_pointers", (int64_t)report->patches);
    kt_json_array(&json, "differences");
    for (const struct kt_difference *d = report->differences;
         d < report->differences + kt_report_differences(report); d++) {
        enum kt_type type = study->types[d->region];
        kt_json_object(&json, NULL);
        kt_json_number(&json, "buffer", (int64_t)d->region);
        kt_json_number(&json, "offset", (int64_t)d->offset);
        kt_json_number(&json, "bytes", (int64_t)d->bytes);
        kt_json_string(&json, "type", kt_type_name(type));
        kt_json_value(&json, "expected", type, d->expected);
        kt_json_value(&json, "got", type, d->got);
        kt_json_end(&json);
    }
    kt_json_end(&json);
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

static int replay(const struct kt_invocation *invocation, struct kt_study *study,
                  struct kt_plan *plan, uint64_t wait, struct kt_error *err)
{
    struct kt_report report = { .verdict = KT_VERDICT_UNCHECKED };
    bool json = invocation->values[JSON] != NULL;
    if (kt_plan_make(plan, study, err) < 0) {
        snprintf(report.reason, sizeof(report.reason), "%.500s", err->message);
    } else {
        plan->replay.move = invocation->values[MOVE] != NULL;
        plan->replay.wait = wait;
        plan->replay.argv = invocation->argv;
        plan->replay.settled = json ? divert_stdout : NULL;
        int status = kt_replay_run(&plan->replay, &report, err);
        restore_stdout();
        if (status < 0) {
            /* A bad file is the more useful news, and is the same on any machine. */
            struct kt_error damage;
            if (err->exit_code == KT_EXIT_CANNOT &&
                kt_capture_file_verify(study->file, &damage) < 0)
                *err = damage;
            return -1;
        }
    }
    if (json)
        print_json(study, &report);
    else
        kt_report_print(&plan->replay, &report);
    return (int)kt_verdict_exit_code(report.verdict);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct kt_study study;
    struct kt_plan plan = { 0 };
    uint64_t wait = 0;
    if (invocation->values[WAIT] && kt_parse_seconds(invocation->values[WAIT], &wait, err) < 0)
        return kt_within(err, "--wait");
    /* Left over from tracing, it would trace the replay, whose addresses ktrace then takes. */
    const char *injected = getenv("CUDA_INJECTION64_PATH");
    if (injected && strstr(injected, "libktrace"))
        unsetenv("CUDA_INJECTION64_PATH");
    int status = kt_target_study(invocation->operands[0], &study, err) < 0
                     ? -1
                     : replay(invocation, &study, &plan, wait, err);
    kt_plan_free(&plan);
    kt_study_close(&study);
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
    },
    .run = run,
};
