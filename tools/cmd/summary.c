/* ktrace summary: prints where a run's time and memory went. tools/analysis/profile does the
 * work. */
#include "tools/output/summary.h"
#include "common/util/log.h"
#include "tools/analysis/profile/profile.h"
#include "tools/cmd/command.h"

enum { JSON, ALL, AT, STEP, NVTX };

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct kt_run_view view;
    struct kt_profile profile = { 0 };
    struct kt_options filter = { 0 };
    if (kt_launch_filter_set(&filter, invocation->values[AT], invocation->values[STEP],
                             invocation->values[NVTX], err) < 0)
        return -1;
    int status = kt_run_view_open(&view, invocation->operands[0], err);
    if (status == 0)
        status = kt_profile_make(&profile, &view, &filter, err);
    if (status == 0 && invocation->values[JSON])
        kt_profile_json(&profile, &(struct kt_json){ .out = stdout });
    else if (status == 0)
        kt_profile_print(&profile, invocation->values[ALL] != NULL);
    fflush(stdout);
    if (status == 0 && kt_options_name_part(&filter) && !profile.launches)
        kt_log("%s", kt_launch_filter_explain(&filter, profile.has_stacks));
    if (status == 0 && profile.unreadable.count)
        status = KT_EXIT_BAD_INPUT;
    if (status == 0 && !profile.traced)
        status = KT_EXIT_UNAVAILABLE;
    kt_profile_free(&profile);
    kt_run_view_close(&view);
    return status;
}

const struct kt_command kt_summary_command = {
    .name = "summary",
    .usage = "RUN [OPTION...]",
    .summary = "where the time and the memory went, and advice",
    .operand = "RUN",
    .flags = {
        [JSON] = KT_FLAG_JSON,
        [ALL] = { "all", 0, NULL, "whole lists, not only the top of each" },
        [AT] = KT_FLAG_AT,
        [STEP] = KT_FLAG_STEP,
        [NVTX] = KT_FLAG_NVTX,
    },
    .run = run,
};
