#include "replay/worker/check_target.h"

#include "common/format/run_layout.h"
#include "common/store/check_file.h"
#include "common/util/files.h"
#include "replay/access/sanitizer.h"

static int supervise(const struct kt_groups *groups, const char *target,
                     struct kt_supervisor **supervisor, struct kt_error *err)
{
    const struct kt_group *group = groups->items;
    char library[PATH_MAX];
    /* What the kernels print has been seen once, and each replay would print it again. */
    struct kt_supervisor_setup setup = { .group = group,
                                         .cases = &(size_t){ 0 },
                                         .case_count = 1,
                                         .follows_accesses = true,
                                         .worker.output = KT_OUTPUT_TO_LOG };
    if (groups->count > 1 || group->count > 1)
        return kt_fail(err, "'%s' holds several captures; name one of them, such as '%s'", target,
                       kt_case_target(group, 0).text);
    return kt_sanitizer_find(library, err) < 0 ? -1 : kt_supervisor_open(&setup, supervisor, err);
}

int kt_check_target(const char *target, struct kt_check_query query, const char *path,
                    struct kt_error *err)
{
    struct kt_recorded_target found;
    struct kt_groups groups = { 0 };
    struct kt_supervisor *supervisor = NULL;
    if (kt_target_find_recorded(target, &found, err) < 0)
        return -1;
    query.focus = found.has_recording ? found.operation : KT_NEVER;
    int status = kt_target_groups(query.focus == KT_NEVER ? target : found.path, &groups, err);
    if (status == 0 && (status = supervise(&groups, target, &supervisor, err)) == 0)
        status = kt_supervisor_check(supervisor, 0, &query, path, err);
    kt_supervisor_close(supervisor);
    kt_groups_free(&groups);
    return status;
}

int kt_check_target_read(const char *target, struct kt_check_query query,
                         struct kt_check_result *result, struct kt_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    if (kt_make_temporary_folder(folder, err) < 0)
        return -1;
    bool failed = kt_path(path, err, "%s/" KT_CHECK_FILE, folder) < 0 ||
                  kt_check_target(target, query, path, err) < 0 ||
                  kt_check_file_read(path, result, err) < 0;
    kt_remove_temporary_folder(folder);
    return failed ? -1 : 0;
}

int kt_target_usage(const char *target, struct kt_usage_rows *rows, struct kt_error *err)
{
    struct kt_groups groups = { 0 };
    struct kt_supervisor *supervisor = NULL;
    int status = kt_target_groups_cutting(target, &groups, err);
    if (status == 0 && (status = supervise(&groups, target, &supervisor, err)) == 0)
        status = kt_supervisor_usage(supervisor, 0, rows, err);
    kt_supervisor_close(supervisor);
    kt_groups_free(&groups);
    return status;
}
