#include "tools/analysis/diff.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/read/target.h"
#include "tools/cmd/command.h"

enum { JSON };

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    char **targets = invocation->operands;
    if (!targets[1] || targets[2])
        return kt_fail(err, "'diff' needs two runs or two captures; see 'ktrace diff --help'");
    for (int i = 0; i < 2; i++)
        if (!strchr(targets[i], ':') && access(targets[i], F_OK) < 0)
            return kt_fail(err, "cannot read '%s': %s", targets[i], strerror(errno));
    bool runs = kt_target_is_run(targets[0]) && kt_target_is_run(targets[1]);
    return (runs ? kt_diff_runs : kt_diff_captures)(targets, invocation->values[JSON] != NULL, err);
}

const struct kt_command kt_diff_command = {
    .name = "diff",
    .usage = "RUN RUN | CAPTURE CAPTURE",
    .summary =
        "find the first launch at which two runs with --digest part, or compare two captures",
    .operand = "RUN or CAPTURE",
    .takes_many = true,
    .flags = { [JSON] = KT_FLAG_JSON },
    .run = run,
};
