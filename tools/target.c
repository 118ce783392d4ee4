#include "tools/target.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/map.h"
#include "common/store/layout.h"

#define GRACE (400 * KT_MILLISECOND)

static void await_recorder(const char *folder)
{
    /* A recorder needs a moment to notice a death that its parent has seen already. */
    static uint64_t first_look;
    first_look = first_look ? first_look : kt_steady_clock();
    while (kt_run_liveness(folder) == KT_PROCESS_RUNNING && kt_steady_clock() - first_look < GRACE)
        kt_poll_pause(first_look);
    bool told = false;
    for (uint64_t start = kt_steady_clock(); kt_run_liveness(folder) == KT_PROCESS_FINISHING;
         kt_poll_pause(start))
        if (!told && kt_steady_clock() - start > 2 * KT_SECOND) {
            kt_say("waiting for the recorder of '%s' to finish", folder);
            told = true;
        }
}

static int add_process(struct kt_run_view *run, const char *folder, const char *trace,
                       struct kt_error *err)
{
    char resolved[PATH_MAX];
    struct kt_process_view *process = KT_PUSH(*run);
    if (!process || !(process->folder = strdup(folder)) || !(process->trace = strdup(trace)) ||
        !(process->name = strdup(basename(realpath(folder, resolved) ? resolved : folder))))
        return kt_no_memory(err);
    await_recorder(folder);
    process->running = kt_run_liveness(folder) != KT_PROCESS_OVER;
    return kt_run_captures(folder, &process->captures, err);
}

int kt_run_view_open(struct kt_run_view *run, const char *given, struct kt_error *err)
{
    char path[PATH_MAX], folder[PATH_MAX];
    struct kt_texts names = { 0 };
    size_t length = strlen(given);
    *run = (struct kt_run_view){ 0 };
    while (length > 1 && given[length - 1] == '/')
        length--;
    if (kt_path(path, err, "%.*s", (int)length, given) < 0)
        return -1;
    if (access(path, R_OK) < 0)
        return kt_fail(err, "cannot read '%s': %s", path, strerror(errno));
    if (!kt_is_folder(path))
        return kt_folder_of(path, folder, err) < 0 ? -1 : add_process(run, folder, path, err);
    if (kt_run_is_process(path))
        return add_process(run, path, path, err);
    int status = kt_run_processes(path, &names, err);
    KT_EACH (name, names)
        if (status == 0 && (status = kt_path(folder, err, "%s/%s", path, *name)) == 0)
            status = add_process(run, folder, folder, err);
    kt_texts_free(&names);
    if (status == 0 && !run->count)
        return kt_fail(err, "'%s' is not a run: no folder in it holds a trace, or none yet", path);
    return status;
}

void kt_run_view_close(struct kt_run_view *run)
{
    KT_EACH (process, *run) {
        free(process->name);
        free(process->folder);
        free(process->trace);
        kt_texts_free(&process->captures);
    }
    free(run->items);
}

static int by_id(const void *id, const void *name)
{
    return kt_order(*(const uint64_t *)id, kt_run_capture_id(*(char *const *)name));
}

bool kt_process_capture(const struct kt_process_view *process, uint64_t id, char path[PATH_MAX])
{
    const struct kt_texts *names = &process->captures;
    struct kt_error ignored;
    char **name =
        names->count ? bsearch(&id, names->items, names->count, sizeof(*name), by_id) : NULL;
    return name &&
           kt_path(path, &ignored, "%s/" KT_CAPTURES_FOLDER "/%s", process->folder, *name) == 0;
}

void kt_process_warn(const struct kt_process_view *process, const struct kt_trace *trace,
                     bool notes)
{
    const struct kt_trace_index *index = kt_trace_index(trace);
    const struct kt_process *p = &index->process;
    KT_EACH (note, index->notes)
        if (notes)
            kt_say("warning: %s: %s", process->name, *note);
    if (process->running)
        kt_say("%s is still running; this is its trace so far", process->name);
    else if (p->ending == KT_ENDING_UNKNOWN)
        kt_say("warning: %s is incomplete: recording stopped after launch %" PRIu64, process->name,
               kt_trace_launch_count(trace));
    if (p->dropped)
        kt_say("warning: %s is incomplete: %" PRIu64 " launches and events were dropped",
               process->name, p->dropped);
    if (p->untimed && !process->running && p->ending == KT_ENDING_EXITED)
        kt_say("warning: %s: %" PRIu64
               " %s no GPU times, because of a fault, an exit while they ran, "
               "or a profiler that took CUPTI's records",
               process->name, p->untimed, kt_plural(p->untimed, "launch has", "launches have"));
}

int kt_tally_kernels(const struct kt_trace *trace, struct kt_tallies *tallies, struct kt_error *err)
{
    const struct kt_trace_index *index = kt_trace_index(trace);
    struct kt_map places = { 0 }; /* in the tallies, plus 1 */
    int status = 0;
    for (uint32_t i = 0; status == 0 && i < index->kernels.count; i++) {
        const struct kt_name *name = kt_trace_kernel_name(trace, i);
        struct kt_digest key = kt_hash_wide(name->mangled, strlen(name->mangled));
        struct kt_map_entry *place = kt_map_put(&places, key.low, key.high);
        if (place && !place->number && KT_PUSH(*tallies))
            tallies->items[(place->number = tallies->count) - 1].name = name;
        if (place && place->number)
            tallies->items[place->number - 1].launches += index->kernels.items[i].launches;
        else
            status = kt_no_memory(err);
    }
    kt_map_clear(&places);
    return status;
}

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
            return kt_within(err, "'%s' is no file, and does not end in a launch's id", target);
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
                kt_texts_format(&group->files, "%s/" KT_CAPTURES_FOLDER "/%s", process->folder,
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
        await_recorder(folder);
    struct kt_group *group = add_group(
        groups, NULL, *folder && kt_run_is_process(folder) ? basename(folder) : "", false);
    if (!group || kt_texts_add(&group->files, path, PATH_MAX) < 0)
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

struct kt_target_text kt_case_target(const struct kt_group *group, size_t index)
{
    struct kt_target_text out;
    if (group->holder)
        snprintf(out.text, sizeof(out.text), "%s:%s%s%" PRIu64, group->holder,
                 group->one_of_several ? group->process : "", group->one_of_several ? ":" : "",
                 kt_group_id(group, index));
    else
        snprintf(out.text, sizeof(out.text), "%s", group->files.items[index]);
    return out;
}

static int study_only_case(struct kt_groups *groups, const char *target, struct kt_study *study,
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
        return kt_study_open(study, group->files.items[0], err);
    group->owns_suite = false;
    return kt_capture_file_open_case(group->suite, group->first, true, &file, err) < 0
               ? -1
               : kt_study_adopt(study, file, err);
}

int kt_target_study(const char *target, struct kt_study *study, struct kt_error *err)
{
    struct kt_groups groups = { 0 };
    *study = (struct kt_study){ 0 };
    int status = kt_target_groups(target, &groups, err) < 0
                     ? -1
                     : study_only_case(&groups, target, study, err);
    kt_groups_free(&groups);
    return status;
}
