#include "common/read/target.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/format/run_layout.h"

bool kt_target_is_run(const char *target)
{
    return kt_is_folder(target) || strcmp(basename(target), KT_TRACE_FILE) == 0;
}

struct query {
    char run[PATH_MAX];
    const char *process; /* or NULL */
    uint64_t id;         /* or 0 */
};

/* Takes ":ID" and then ":PROCESS" off the end, until what is left exists. */
static int parse_query(const char *target, struct query *query, struct kt_error *err)
{
    if (kt_path(query->run, err, "%s", target) < 0)
        return -1;
    for (int part = 0; access(query->run, F_OK) < 0; part++) {
        int cause = errno;
        char *colon = strrchr(query->run, ':');
        if (!colon || part == 2 || cause != ENOENT)
            return kt_fail(err, "cannot read '%s': %s", target, strerror(cause));
        *colon = '\0';
        if (part == 1)
            query->process = colon + 1;
        else if (kt_parse_count(colon + 1, &query->id, err) < 0)
            return kt_error_wrap(err, "'%s' is no file, and does not end in a launch's id", target);
    }
    return 0;
}

/* By its folder's name, or the part after the host: "rank1", or a process id. */
static bool is_process(const char *name, const char *wanted)
{
    const char *dash = strrchr(name, '-');
    return !wanted || !strcmp(name, wanted) || (dash && !strcmp(dash + 1, wanted));
}

static struct kt_group *add_group(struct kt_groups *groups, const char *holder, const char *process,
                                  bool one_of_several)
{
    struct kt_group *group = KT_PUSH(*groups);
    if (group)
        group->one_of_several = one_of_several;
    return group && (group->process = strdup(process)) &&
                   (!holder || (group->holder = strdup(holder)))
               ? group
               : NULL;
}

/* These three return how many processes the query names, or -1. */
static int add_run(const struct query *query, struct kt_groups *groups, struct kt_error *err)
{
    struct kt_run_view run;
    int processes = kt_run_view_open(&run, query->run, err);
    KT_EACH (process, run) {
        struct kt_group *group = NULL;
        if (processes < 0 || !is_process(process->name, query->process))
            continue;
        processes++;
        KT_EACH (name, process->captures) {
            if (processes < 0 || (query->id && kt_run_capture_id(*name) != query->id))
                continue;
            if ((!group &&
                 !(group = add_group(groups, query->run, process->name, run.count > 1))) ||
                kt_strlist_format(&group->files, "%s/" KT_CAPTURES_FOLDER "/%s", process->folder,
                                  *name) < 0)
                processes = kt_no_memory(err);
            else
                group->count++;
        }
    }
    kt_run_view_close(&run);
    return processes;
}

static int add_suite(const struct query *query, struct kt_groups *groups, struct kt_error *err)
{
    struct kt_suite *suite;
    struct kt_group *group = NULL;
    int processes = 0;
    if (kt_suite_open(query->run, &suite, err) < 0)
        return -1;
    const struct kt_suite_index *index = kt_suite_index(suite);
    for (size_t i = 0; processes >= 0 && i < index->extents.count; i++) {
        const char *process = index->processes.items[index->extents.items[i].process];
        bool first = !group;
        if (!is_process(process, query->process))
            continue;
        processes = 1;
        if (query->id && kt_group_id(&(struct kt_group){ .suite = suite }, i) != query->id)
            continue;
        if (group && group->first + group->count == i && strcmp(group->process, process) == 0) {
            group->count++;
            continue;
        }
        struct kt_group *added = add_group(groups, query->run, process, index->processes.count > 1);
        if (!added) {
            processes = kt_no_memory(err);
            break;
        }
        group = added;
        group->suite = suite;
        group->owns_suite = first;
        group->first = i;
        group->count = 1;
    }
    if (!group)
        kt_suite_close(suite);
    return processes;
}

static int add_file(const char *path, struct kt_groups *groups, struct kt_error *err)
{
    char captures[PATH_MAX], folder[PATH_MAX] = "";
    struct kt_error ignored;
    if (kt_folder_of(path, captures, &ignored) == 0 &&
        kt_folder_of(captures, folder, &ignored) == 0)
        kt_await_recorder(folder);
    struct kt_group *group = add_group(
        groups, NULL, *folder && kt_run_is_process(folder) ? basename(folder) : "", false);
    if (!group || kt_strlist_add(&group->files, path, PATH_MAX) < 0)
        return kt_no_memory(err);
    return (int)(group->count = 1);
}

int kt_target_groups(const char *target, struct kt_groups *groups, struct kt_error *err)
{
    struct query query = { 0 };
    size_t before = groups->count;
    if (parse_query(target, &query, err) < 0)
        return -1;
    int processes = kt_is_suite(query.run)                ? add_suite(&query, groups, err)
                    : query.id || kt_is_folder(query.run) ? add_run(&query, groups, err)
                                                          : add_file(query.run, groups, err);
    if (processes < 0 || groups->count > before)
        return processes < 0 ? -1 : 0;
    if (!processes && query.process)
        return kt_fail(err, "'%s' has no process '%s'; 'ktrace ls' names them", query.run,
                       query.process);
    if (query.id)
        return kt_fail(
            err, "launch %" PRIu64 " of '%s' was not captured; record again with --launch %" PRIu64,
            query.id, query.run, query.id);
    return kt_fail(err, "'%s' holds no capture; record one with 'ktrace run -k KERNEL'", query.run);
}

struct kt_target_text kt_launch_target(const char *holder, const char *process, uint64_t id)
{
    struct kt_target_text out;
    snprintf(out.text, sizeof(out.text), "%s:%s%s%" PRIu64, holder, process ? process : "",
             process ? ":" : "", id);
    return out;
}

struct kt_target_text kt_case_target(const struct kt_group *group, size_t index)
{
    struct kt_target_text out;
    if (group->holder)
        return kt_launch_target(group->holder, group->one_of_several ? group->process : NULL,
                                kt_group_id(group, index));
    snprintf(out.text, sizeof(out.text), "%s", group->files.items[index]);
    return out;
}

static int study_only_case(struct kt_groups *groups, const char *target, struct kt_inspector *study,
                           struct kt_error *err)
{
    struct kt_group *group = groups->items;
    struct kt_capture_file *file;
    size_t count = 0;
    KT_EACH (each, *groups)
        count += each->count;
    if (count > 1)
        return kt_fail(
            err, "'%s' holds %zu %scaptures; name one, such as '%s' ('ktrace %s' lists them)",
            group->holder, count, strcmp(target, group->holder) ? "such " : "",
            kt_case_target(group, 0).text, group->suite ? "test --list" : "ls --captured");
    if (!group->suite)
        return kt_inspector_open(study, group->files.items[0], err);
    group->owns_suite = false;
    return kt_capture_file_open_case(group->suite, group->first, true, &file, err) < 0
               ? -1
               : kt_inspector_adopt(study, file, err);
}

int kt_target_inspect(const char *target, struct kt_inspector *study, struct kt_error *err)
{
    struct kt_groups groups = { 0 };
    *study = (struct kt_inspector){ 0 };
    int status = kt_target_groups(target, &groups, err) < 0
                     ? -1
                     : study_only_case(&groups, target, study, err);
    kt_groups_free(&groups);
    return status;
}
