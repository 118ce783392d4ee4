/* ktrace diff: finds where two runs diverge, or lists how two captures differ. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "replay/worker/recorded_target.h"
#include "tools/cmd/command.h"
#include "tools/output/diff/diff_json.h"
#include "tools/output/diff/diff_text.h"

enum { ALL, JSON };

static int exit_code(const struct kt_run_diff *diff)
{
    if (diff->divergence)
        return KT_EXIT_DIFFERENT;
    return diff->counts.compared ? KT_EXIT_OK : KT_EXIT_UNAVAILABLE;
}

static int diff_runs(char *const targets[2], enum kt_diff_extent extent, bool json,
                     struct kt_error *err)
{
    struct kt_run_diff diff;
    int result = kt_diff_runs(&diff, targets[0], targets[1], extent, err);
    if (result == 0) {
        if (json)
            kt_diff_json_runs(&diff);
        else
            kt_diff_print_runs(&diff, extent);
        result = exit_code(&diff);
    }
    kt_run_diff_clear(&diff);
    return result;
}

static int diff_captures(char *const targets[2], bool json, struct kt_error *err)
{
    struct kt_capture_diff diff;
    struct kt_target_text first, second;
    if (kt_target_cut_out(targets[0], &first, err) < 0 ||
        kt_target_cut_out(targets[1], &second, err) < 0)
        return -1;
    int result = kt_diff_captures(&diff, first.text, second.text, err);
    if (result == 0) {
        if (json)
            kt_diff_json_captures(&diff);
        else
            kt_diff_print_captures(&diff);
        result = diff.count ? KT_EXIT_DIFFERENT : KT_EXIT_OK;
    }
    free(diff.items);
    return result;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    char **targets = invocation->operands;
    if (!targets[1] || targets[2])
        return kt_fail(err, "'diff' needs two runs or two captures; see 'ktrace diff --help'");
    for (int i = 0; i < 2; i++)
        if (!strchr(targets[i], ':') && access(targets[i], F_OK) < 0)
            return kt_fail(err, "cannot read '%s': %s", targets[i], strerror(errno));
    bool json = invocation->values[JSON] != NULL;
    enum kt_diff_extent extent = invocation->values[ALL] ? KT_DIFF_ALL : KT_DIFF_FIRST;
    if (kt_target_is_run(targets[0]) && kt_target_is_run(targets[1]))
        return diff_runs(targets, extent, json, err);
    return diff_captures(targets, json, err);
}

const struct kt_command kt_diff_command = {
    .name = "diff",
    .usage = "RUN RUN | CAPTURE CAPTURE",
    .summary = "find the first launch that differs between two runs with --digest, or compare two "
               "captures",
    .operand = "RUN or CAPTURE",
    .takes_many = true,
    .flags = { [ALL] = { "all", 0, NULL,
                         "go on past a difference, and list the further launches that made one" },
               [JSON] = KT_FLAG_JSON },
    .run = run,
};
