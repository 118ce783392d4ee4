#include "tools/process/check_run.h"

#include <stdio.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/store/check_file.h"
#include "common/util/log.h"
#include "replay/worker/check_target.h"
#include "tools/analysis/suppressions.h"

/* `why` reports a result or a file of suppressions that cannot be read. */
static void count_findings(const char *path)
{
    struct kt_check_result result = { 0 };
    struct kt_suppressions suppressions;
    struct kt_error err;
    if (kt_suppressions_read(&suppressions, NULL, &err) == 0 &&
        kt_check_file_read(path, &result, &err) == 0) {
        kt_suppressions_apply(&suppressions, &result);
        kt_log("the check %s %zu %s", result.summary.incomplete[0] ? "is incomplete, with" : "has",
               result.findings.count, kt_plural(result.findings.count, "finding", "findings"));
    }
    kt_suppressions_free(&suppressions);
    kt_check_result_clear(&result);
}

static int check_process(const struct kt_process_view *process, const struct kt_options *options,
                         struct kt_error *err)
{
    struct kt_check_query query = { .checks = options->check,
                                    .timeout = kt_max(KT_DEFAULT_TIMEOUT, options->wait) };
    struct kt_check_result nothing = { .summary.checks = options->check };
    char mark[PATH_MAX], path[PATH_MAX], recording[PATH_MAX];
    if (kt_path(mark, err, "%s/" KT_UNCHECKED_FILE, process->folder) < 0 ||
        kt_path(path, err, "%s/" KT_CHECK_FILE, process->folder) < 0)
        return -1;
    if (process->running || !kt_is_file(mark))
        return 0;
    if (process->recordings.count) {
        kt_log("checking the recording of process %s", process->name);
        if (kt_process_recording(process, process->recordings.items[0], recording, err) < 0 ||
            kt_check_target(recording, query, path, err) < 0) {
            kt_log("warning: it cannot be checked: %s", err->message);
            snprintf(nothing.summary.incomplete, sizeof(nothing.summary.incomplete), "%s",
                     err->message);
        } else {
            count_findings(path);
        }
    }
    if (!kt_is_file(path) && kt_check_file_write(path, &nothing, err) < 0)
        return -1;
    unlink(mark);
    return 0;
}

void kt_check_recordings(const char *run, const struct kt_options *options)
{
    struct kt_run_view view;
    struct kt_error err;
    kt_run_view_open_own(&view, run, &err); /* the summary reports a failure */
    KT_EACH (process, view)
        if (check_process(process, options, &err) < 0)
            kt_log("warning: %s", err.message);
    kt_run_view_close(&view);
}
