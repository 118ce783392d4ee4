#include "tools/process/trial.h"

#include <stdlib.h>
#include <string.h>

#include "common/config/environment.h"
#include "common/util/install.h"
#include "common/util/programs.h"

#define LOG_LIMIT KT_MIB

/* A warning comes before the failure that it leads to, so the first line tells the most. */
static int fail_with_log(const char *step, const char *log, struct kt_error *err)
{
    char *text;
    size_t size;
    if (kt_read_file(log, LOG_LIMIT, &text, &size, err) < 0)
        return -1;
    const char *line = kt_starts_with(text, "ktrace: ") ? text + strlen("ktrace: ") : text;
    kt_error_set(err, KT_EXIT_UNAVAILABLE, "%s a small kernel failed: %.*s", step,
                 (int)strcspn(line, "\n"), line);
    free(text);
    return -1;
}

/* `arguments` ends with NULL. The output goes to `log`. */
static int run_ktrace(const char *const *arguments, const char *scratch, const char *log,
                      struct kt_error *err)
{
    char ktrace[PATH_MAX];
    struct kt_strlist words = { 0 };
    if (kt_installed_path("bin/ktrace", ktrace, err) < 0)
        return -1;
    bool is_whole = kt_strlist_add(&words, ktrace, SIZE_MAX) >= 0;
    while (is_whole && *arguments)
        is_whole = kt_strlist_add(&words, *arguments++, SIZE_MAX) >= 0;
    int status = is_whole ? kt_run_program(&words, NULL, scratch, log, err) : kt_no_memory(err);
    kt_strlist_free(&words);
    return status;
}

static int try_in(const char *scratch, struct kt_error *err)
{
    char trial[PATH_MAX], run[PATH_MAX], log[PATH_MAX], later_log[PATH_MAX];
    if (kt_installed_path("lib/ktrace/ktrace-trial", trial, err) < 0 ||
        kt_path(run, err, "%s/run", scratch) < 0 || kt_path(log, err, "%s/log", scratch) < 0 ||
        kt_path(later_log, err, "%s/later", scratch) < 0)
        return -1;
    /* `run` has the application's status, so only `show` tells whether there is a capture. */
    int status =
        run_ktrace((const char *[]){ "run", "-o", run, "-k", "squares", "--", trial, NULL },
                   scratch, log, err);
    if (status == 0)
        status = run_ktrace((const char *[]){ "show", run, NULL }, scratch, later_log, err);
    if (status)
        return status < 0 ? -1 : fail_with_log("capturing", log, err);
    status = run_ktrace((const char *[]){ "replay", run, NULL }, scratch, later_log, err);
    return status > 0 ? fail_with_log("replaying", later_log, err) : status;
}

int kt_try_capture_and_replay(struct kt_error *err)
{
    char scratch[PATH_MAX];
    for (size_t i = 0; i < kt_option_count; i++)
        unsetenv(kt_option_variable(&kt_option_table[i]).text);
    if (kt_make_temporary_folder(scratch, err) < 0)
        return -1;
    int status = try_in(scratch, err);
    kt_remove_temporary_folder(scratch);
    return status;
}
