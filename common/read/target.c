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

/* Takes ":ID" and then ":PROCESS" off the end until what is left exists, so that a path may
 * itself hold colons. */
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

/* A process is named by its folder, or by the part of that after the host: "rank1", or a process
 * id. */
static bool process_matches(const char *name, const char *wanted)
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

/* Adds the captures of one process: all of them, or with an id only that launch's. */
static int add_process(const struct kt_run_view *run, const struct kt_process_view *process,
                       const char *holder, uint64_t id, struct kt_groups *groups,
                       struct kt_error *err)
{
    struct kt_group *group = NULL;
    KT_EACH (name, process->captures) {
        if (id && kt_run_capture_id(*name) != id)
            continue;
        if (!group && !(group = add_group(groups, holder, process->name, run->count > 1)))
            return kt_no_memory(err);
        if (kt_strlist_format(&group->files, "%s/" KT_CAPTURES_FOLDER "/%s", process->folder,
                              *name) < 0)
            return kt_no_memory(err);
        group->count++;
    }
    return 0;
}

static int add_recordings(const struct kt_run_view *run, const struct kt_process_view *process,
                          const char *holder, struct kt_groups *groups, struct kt_error *err)
{
    char path[PATH_MAX];
    /* Beside the capture that --checkpoint cut out of it, a recording serves only RUN:ID. */
    if (!process->recordings.count || process->captures.count)
        return 0;
    struct kt_group *group = add_group(groups, holder, process->name, run->count > 1);
    if (!group)
        return kt_no_memory(err);
    group->has_recordings = true;
    KT_EACH (name, process->recordings) {
        if (kt_process_recording(process, *name, path, err) < 0)
            return -1;
        if (kt_strlist_add(&group->files, path, PATH_MAX) < 0)
            return kt_no_memory(err);
        group->count++;
    }
    return 0;
}

int kt_run_view_groups(const struct kt_run_view *run, const char *path, struct kt_groups *groups,
                       struct kt_error *err)
{
    KT_EACH (process, *run)
        if (add_process(run, process, path, 0, groups, err) < 0)
            return -1;
    KT_EACH (process, *run)
        if (add_recordings(run, process, path, groups, err) < 0)
            return -1;
    return 0;
}

/* add_run() and add_suite() set `*process_found` if a process has the name that the query wants. */
static int add_run(const struct query *query, struct kt_groups *groups, bool *process_found,
                   struct kt_error *err)
{
    struct kt_run_view run;
    int status = kt_run_view_open(&run, query->run, err);
    KT_EACH (process, run) {
        if (status < 0 || !process_matches(process->name, query->process))
            continue;
        *process_found = true;
        status = add_process(&run, process, query->run, query->id, groups, err);
        if (status == 0 && !query->id)
            status = add_recordings(&run, process, query->run, groups, err);
    }
    kt_run_view_close(&run);
    return status;
}

static int add_suite(const struct query *query, struct kt_groups *groups, bool *process_found,
                     struct kt_error *err)
{
    struct kt_suite *suite;
    struct kt_group *group = NULL;
    int status = 0;
    if (kt_suite_open(query->run, &suite, err) < 0)
        return -1;
    const struct kt_suite_index *index = kt_suite_index(suite);
    for (size_t i = 0; i < index->extents.count; i++) {
        const char *process = index->processes.items[index->extents.items[i].process];
        bool first = !group;
        if (!process_matches(process, query->process))
            continue;
        *process_found = true;
        if (query->id && kt_group_id(&(struct kt_group){ .suite = suite }, i) != query->id)
            continue;
        if (group && group->first + group->count == i && strcmp(group->process, process) == 0) {
            group->count++;
            continue;
        }
        struct kt_group *added = add_group(groups, query->run, process, index->processes.count > 1);
        if (!added) {
            status = kt_no_memory(err);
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
    return status;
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
    group->count = 1;
    return 0;
}

int kt_target_groups(const char *target, struct kt_groups *groups, struct kt_error *err)
{
    struct query query = { 0 };
    size_t before = groups->count;
    if (parse_query(target, &query, err) < 0)
        return -1;
    bool process_found = false;
    int status;
    if (kt_is_suite(query.run))
        status = add_suite(&query, groups, &process_found, err);
    else if (query.id || kt_is_folder(query.run))
        status = add_run(&query, groups, &process_found, err);
    else
        status = add_file(query.run, groups, err);
    if (status < 0 || groups->count > before)
        return status;
    if (!process_found && query.process)
        return kt_fail(err, "'%s' has no process '%s'; 'ktrace ls' names them", query.run,
                       query.process);
    if (query.id)
        return kt_fail(
            err, "launch %" PRIu64 " of '%s' was not captured; record again with --launch %" PRIu64,
            query.id, query.run, query.id);
    return kt_fail(err, "'%s' holds no capture; record one with 'ktrace run -k KERNEL'", query.run);
}

/* Notes a recording's file if it holds the launch. */
static int search_recording(const char *path, struct kt_recorded_target *found, size_t *matches,
                            struct kt_error *err)
{
    struct kt_capture_file *file;
    if (kt_capture_file_open(path, &file, err) < 0)
        return -1;
    const struct kt_capture *capture = kt_capture_file_capture(file);
    size_t operation = kt_recording_find_launch(capture, found->id);
    found->has_recording |= kt_capture_is_recording(capture);
    kt_capture_file_close(file);
    if (operation == KT_NEVER || ++*matches > 1)
        return 0;
    found->operation = operation;
    return kt_path(found->path, err, "%s", path);
}

/* A process's recordings follow each other, so only the last that begins in time can hold it. */
static int search_process(const struct kt_process_view *process, struct kt_recorded_target *found,
                          size_t *matches, struct kt_error *err)
{
    char path[PATH_MAX];
    size_t count = process->recordings.count;
    found->has_recording |= count > 0;
    while (count && kt_run_capture_id(process->recordings.items[count - 1]) > found->id)
        count--;
    if (!count)
        return 0;
    if (kt_process_recording(process, process->recordings.items[count - 1], path, err) < 0)
        return -1;
    return search_recording(path, found, matches, err);
}

static int search_run(const struct query *query, struct kt_recorded_target *found,
                      struct kt_error *err)
{
    struct kt_run_view run;
    char capture[PATH_MAX];
    size_t matches = 0;
    int status = kt_run_view_open(&run, query->run, err);
    KT_EACH (process, run) {
        if (status < 0 || !process_matches(process->name, query->process))
            continue;
        found->is_captured |= kt_process_capture(process, query->id, capture);
        status = search_process(process, found, &matches, err);
    }
    if (status == 0 && matches > 1)
        status = kt_fail(err,
                         "%zu processes of '%s' recorded a launch %" PRIu64
                         "; name one, such as '%s' ('ktrace ls' lists them)",
                         matches, query->run, query->id,
                         kt_launch_target(query->run, run.items[0].name, query->id).text);
    kt_run_view_close(&run);
    return status;
}

int kt_target_find_recorded(const char *target, struct kt_recorded_target *found,
                            struct kt_error *err)
{
    struct query query = { 0 };
    size_t matches = 0;
    *found = (struct kt_recorded_target){ .operation = KT_NEVER };
    if (parse_query(target, &query, err) < 0)
        return -1;
    if (!(found->id = query.id))
        return 0;
    if (kt_target_is_run(query.run))
        return search_run(&query, found, err);
    return kt_is_capture_file(query.run) ? search_recording(query.run, found, &matches, err) : 0;
}

struct kt_target_text kt_launch_target(const char *holder, const char *process, uint64_t id)
{
    struct kt_target_text out;
    snprintf(out.text, sizeof(out.text), "%s:%s%s%" PRIu64, holder, process ? process : "",
             process ? ":" : "", id);
    return out;
}

/* A copy of a capture's file has the same id, and sorts next to it. RUN:ID then names neither. */
static bool shares_its_id(const struct kt_group *group, size_t index)
{
    if (group->suite)
        return false;
    uint64_t id = kt_group_id(group, index);
    return (index > 0 && kt_group_id(group, index - 1) == id) ||
           (index + 1 < group->count && kt_group_id(group, index + 1) == id);
}

struct kt_target_text kt_case_target(const struct kt_group *group, size_t index)
{
    struct kt_target_text out;
    if (group->holder && !group->has_recordings && !shares_its_id(group, index))
        return kt_launch_target(group->holder, group->one_of_several ? group->process : NULL,
                                kt_group_id(group, index));
    snprintf(out.text, sizeof(out.text), "%s", group->files.items[index]);
    return out;
}

static int open_only_case(struct kt_groups *groups, const char *target,
                          struct kt_capture_file **file, struct kt_error *err)
{
    struct kt_group *group = groups->items;
    size_t count = 0;
    KT_EACH (each, *groups)
        count += each->count;
    if (count > 1 && count == group->count && !group->suite &&
        kt_group_id(group, 0) == kt_group_id(group, count - 1))
        return kt_fail(err,
                       "'%s' has %zu files for launch %" PRIu64 "; name one, such as '%s' or '%s'",
                       group->holder, count, kt_group_id(group, 0), group->files.items[0],
                       group->files.items[1]);
    if (count > 1)
        return kt_fail(
            err, "'%s' holds %zu %scaptures; name one, such as '%s' ('ktrace %s' lists them)",
            group->holder, count, strcmp(target, group->holder) ? "such " : "",
            kt_case_target(group, 0).text, group->suite ? "test --list" : "ls --captured");
    if (!group->suite)
        return kt_capture_file_open(group->files.items[0], file, err);
    group->owns_suite = false; /* the file takes the suite over */
    return kt_capture_file_open_case(group->suite, group->first, true, file, err);
}

int kt_target_open(const char *target, struct kt_capture_file **file, struct kt_error *err)
{
    struct kt_groups groups = { 0 };
    int status = kt_target_groups(target, &groups, err);
    if (status == 0)
        status = open_only_case(&groups, target, file, err);
    kt_groups_free(&groups);
    return status;
}

int kt_target_inspect(const char *target, struct kt_inspector *inspector, struct kt_error *err)
{
    struct kt_capture_file *file = NULL;
    *inspector = (struct kt_inspector){ 0 };
    if (kt_target_open(target, &file, err) < 0)
        return -1;
    if (!kt_capture_is_recording(kt_capture_file_capture(file)))
        return kt_inspector_open(inspector, file, KT_INSPECT_ALL, err);
    kt_capture_file_close(file);
    return kt_fail(err, "'%s' is a recording; name one of its launches, as in '%s:ID'", target,
                   target);
}
