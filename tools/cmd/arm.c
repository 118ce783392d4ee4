/* ktrace arm: lets the paused processes of a run start capturing or watching. */
#include "common/read/run_view.h"
#include "common/util/log.h"
#include "tools/cmd/command.h"

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct kt_run_view view;
    size_t armed = 0, running = 0;
    int status = kt_run_view_open(&view, invocation->operands[0], err);
    KT_EACH (process, view) {
        bool was_paused = false;
        if (status < 0 || !process->running)
            continue;
        running++;
        status = kt_run_arm(process->folder, &was_paused, err);
        if (was_paused)
            armed++;
    }
    kt_run_view_close(&view);
    if (status < 0)
        return -1;
    if (!armed)
        return kt_fail_unavailable(
            err, "no process of '%s' is %s", invocation->operands[0],
            running ? "paused: it is armed already, or was not started with --paused" : "running");
    kt_log("armed %zu %s", armed, kt_plural(armed, "process", "processes"));
    return KT_EXIT_OK;
}

const struct kt_command kt_arm_command = {
    .name = "arm",
    .usage = "RUN",
    .summary = "start capturing or watching in a run that was started with --paused",
    .operand = "RUN",
    .run = run,
};
