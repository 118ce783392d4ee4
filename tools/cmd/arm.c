#include <errno.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/read/run_view.h"
#include "common/util/log.h"
#include "tools/cmd/command.h"

#define PATIENCE (10 * KT_SECOND)

/* Returns 1 once the process has taken notice, or 0 if it is not paused. */
static int arm(const struct kt_process_view *process, struct kt_error *err)
{
    char paused[PATH_MAX], arming[PATH_MAX];
    if (kt_path(paused, err, "%s/" KT_PAUSED_FILE, process->folder) < 0 ||
        kt_path(arming, err, "%s/" KT_ARMING_FILE, process->folder) < 0)
        return -1;
    if (!process->running || rename(paused, arming) < 0)
        return !process->running || errno == ENOENT
                   ? 0
                   : kt_fail(err, "cannot arm '%s': %s", process->folder, strerror(errno));
    for (uint64_t start = kt_steady_clock(); access(arming, F_OK) == 0; kt_poll_pause(start))
        if (kt_steady_clock() - start > PATIENCE)
            return kt_fail_unavailable(
                err, "the recorder of '%s' does not respond; it will arm when it does",
                process->folder);
    return 1;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct kt_run_view view;
    size_t armed = 0, running = 0;
    int status = kt_run_view_open(&view, invocation->operands[0], err);
    KT_EACH (process, view) {
        status = status < 0 ? status : arm(process, err);
        armed += status > 0;
        running += process->running;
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
