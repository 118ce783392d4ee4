#include "tools/ui/session.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "tools/ui/search.h"
#include "tools/ui/timeline.h"

bool kt_path_is_within(const char *path, const char *folder)
{
    char inner[PATH_MAX], outer[PATH_MAX];
    if (!realpath(path, inner) || !realpath(folder, outer) || !kt_starts_with(inner, outer))
        return false;
    char next = inner[strlen(outer)];
    return !next || next == '/' || strcmp(outer, "/") == 0;
}

static int check_link(const char *root, const char *folder, const char *name, struct kt_error *err)
{
    char path[PATH_MAX];
    if (kt_path(path, err, "%s/%s", folder, name) < 0)
        return -1;
    if (access(path, F_OK) == 0 && !kt_path_is_within(path, root))
        return kt_fail(err,
                       "'%s' is a link that leads out of the run, which the page does not "
                       "follow",
                       path);
    return 0;
}

static int check_links_in(const char *root, const char *process, const char *part,
                          struct kt_error *err)
{
    char folder[PATH_MAX];
    if (check_link(root, process, part, err) < 0 ||
        kt_path(folder, err, "%s/%s", process, part) < 0)
        return -1;
    DIR *entries = opendir(folder);
    int status = 0;
    for (struct dirent *entry; entries && status == 0 && (entry = readdir(entries));)
        if (entry->d_type != DT_REG && entry->d_name[0] != '.')
            status = check_link(root, folder, entry->d_name, err);
    if (entries)
        closedir(entries);
    return status;
}

int kt_ui_session_check_links(const struct kt_ui_session *session,
                              const struct kt_process_view *process, struct kt_error *err)
{
    static const char *const parts[] = { KT_TRACE_FILE,   KT_JOURNAL_FILE,    KT_BLOCKS_FILE,
                                         KT_CHECK_FILE,   KT_CAPTURES_FOLDER, KT_RECORDINGS_FOLDER,
                                         KT_CHUNKS_FOLDER };
    const char *root = kt_is_folder(session->target) ? session->target : process->folder;
    for (size_t i = 0; i < KT_COUNT(parts); i++)
        if (check_links_in(root, process->folder, parts[i], err) < 0)
            return -1;
    return 0;
}

static void close_process(struct kt_open_process *process)
{
    for (size_t i = 0; i < KT_SEARCH_LIMIT; i++)
        kt_search_free(process->searches[i]);
    kt_timeline_free(process->timeline);
    kt_trace_close(process->trace);
    *process = (struct kt_open_process){ 0 };
}

static int open_process(struct kt_ui_session *session, size_t index, struct kt_error *err)
{
    size_t at = 0;
    while (at < KT_OPEN_LIMIT - 1 && !(session->open[at].trace && session->open[at].index == index))
        at++;
    struct kt_open_process process = session->open[at];
    if (!process.trace || process.index != index) {
        process = (struct kt_open_process){ .index = index, .view = &session->run.items[index] };
        if (kt_ui_session_check_links(session, process.view, err) < 0 ||
            kt_trace_open(process.view->trace, &process.trace, err) < 0)
            return -1;
        close_process(&session->open[at]);
    }
    memmove(session->open + 1, session->open, at * sizeof(process));
    session->open[0] = process;
    return 0;
}

int kt_ui_session_process(const struct kt_request *request, struct kt_open_process **out,
                          struct kt_error *err)
{
    uint64_t index;
    *out = request->session->open;
    return kt_request_index(request, "process", request->session->run.count, &index, err) < 0
               ? -1
               : open_process(request->session, index, err);
}

int kt_ui_session_open(struct kt_ui_session *session, struct kt_error *err)
{
    bool is_run = kt_target_is_run(session->target);
    if (is_run && kt_run_view_open(&session->run, session->target, err) < 0)
        return -1;
    if (!(session->recorded = calloc(kt_max(session->run.count, 1), sizeof(*session->recorded))))
        return kt_no_memory(err);
    if (!is_run)
        return kt_recorded_ids_add_file(session->recorded, session->target, err);
    /* With several processes, traces are opened on demand, so that a damaged one does not hide the
     * rest. The web UI reports it when it is chosen. */
    KT_EACH (process, session->run)
        if (kt_ui_session_check_links(session, process, err) < 0 ||
            (session->run.count == 1 && open_process(session, 0, err) < 0))
            return -1;
    return 0;
}

/* Takes `fresh` over, and leaves in it what the caller is to free. */
static int adopt(struct kt_ui_session *session, struct kt_process_view *fresh, struct kt_error *err)
{
    size_t index = 0;
    while (index < session->run.count && strcmp(session->run.items[index].name, fresh->name) != 0)
        index++;
    if (index < session->run.count && !session->run.items[index].running)
        return 0;
    if (kt_ui_session_check_links(session, fresh, err) < 0)
        return -1;
    if (index == session->run.count) {
        struct kt_recorded_ids *more = reallocarray(session->recorded, index + 1, sizeof(*more));
        if (more)
            session->recorded = more;
        if (!more || !KT_PUSH(session->run))
            return kt_no_memory(err);
    } else {
        kt_recorded_ids_free(&session->recorded[index]);
    }
    session->recorded[index] = (struct kt_recorded_ids){ 0 };
    struct kt_process_view old = session->run.items[index];
    session->run.items[index] = *fresh;
    *fresh = old;
    for (struct kt_open_process *open = session->open; open < session->open + KT_OPEN_LIMIT; open++)
        if (open->index == index)
            close_process(open);
        else
            open->view = &session->run.items[open->index];
    return 0;
}

int kt_ui_session_follow(struct kt_ui_session *session, struct kt_error *err)
{
    struct kt_run_view fresh = { 0 };
    int status = session->run.count ? kt_run_view_open(&fresh, session->target, err) : 0;
    KT_EACH (process, fresh)
        if (status == 0)
            status = adopt(session, process, err);
    kt_run_view_close(&fresh);
    return status;
}

void kt_ui_session_close(struct kt_ui_session *session)
{
    kt_tasks_close(&session->tasks);
    for (size_t i = 0; i < KT_OPEN_LIMIT; i++)
        close_process(&session->open[i]);
    KT_EACH (rerun, session->reruns) {
        free(rerun->folder);
        free(rerun->capture);
    }
    free(session->reruns.items);
    kt_strlist_free(&session->projects);
    for (size_t i = 0; session->recorded && i < kt_max(session->run.count, 1); i++)
        kt_recorded_ids_free(&session->recorded[i]);
    free(session->recorded);
    kt_run_view_close(&session->run);
}

bool kt_ui_session_has_capture(const struct kt_ui_session *session, size_t process, uint64_t id,
                               char path[PATH_MAX])
{
    for (size_t i = session->reruns.count; i--;) {
        const struct kt_rerun *rerun = &session->reruns.items[i];
        if (rerun->capture && rerun->process == process && rerun->launch == id)
            return snprintf(path, PATH_MAX, "%s", rerun->capture) > 0;
    }
    return kt_process_capture(&session->run.items[process], id, path);
}

const struct kt_recorded_ids *kt_ui_session_recorded(struct kt_ui_session *session, size_t process)
{
    struct kt_recorded_ids *recorded = &session->recorded[process];
    if (!recorded->is_read)
        kt_recorded_ids_add_process(recorded, &session->run.items[process]);
    return recorded;
}

bool kt_ui_session_is_of_recording(const struct kt_ui_session *session)
{
    return !session->run.count && session->recorded->ids.count;
}

static int name_recorded(const char *holder, uint64_t id, struct kt_ui_launch *launch,
                         struct kt_error *err)
{
    launch->is_recorded = true;
    return kt_path(launch->target, err, "%s", kt_launch_target(holder, NULL, id).text);
}

static int find_in_file(const struct kt_ui_session *session, uint64_t id,
                        struct kt_ui_launch *launch, struct kt_error *err)
{
    if (!kt_ui_session_is_of_recording(session))
        return kt_path(launch->target, err, "%s", session->target);
    if (!id)
        return kt_fail(err, "'%s' is a recording; pick one of its launches", session->target);
    if (!kt_recorded_ids_has(session->recorded, id))
        return kt_fail(err, "'%s' did not record launch %" PRIu64, session->target, id);
    return name_recorded(session->target, id, launch, err);
}

int kt_ui_session_launch(const struct kt_request *request, struct kt_ui_launch *launch,
                         struct kt_error *err)
{
    struct kt_ui_session *session = request->session;
    uint64_t process, id;
    launch->is_recorded = false;
    if (kt_request_number(request, "id", UINT64_MAX, &id, err) < 0)
        return -1;
    if (!session->run.count)
        return find_in_file(session, id, launch, err);
    if (kt_request_index(request, "process", session->run.count, &process, err) < 0 ||
        kt_ui_session_check_links(session, &session->run.items[process], err) < 0)
        return -1;
    if (kt_ui_session_has_capture(session, process, id, launch->target))
        return 0;
    if (!kt_recorded_ids_has(kt_ui_session_recorded(session, process), id))
        return kt_fail(err, "launch %" PRIu64 " has not been captured", id);
    /* A process's folder is a run too, and has only one launch with this id. */
    bool is_only_process = session->run.count == 1 && kt_is_folder(session->target);
    return name_recorded(is_only_process ? session->target : session->run.items[process].folder, id,
                         launch, err);
}

/* Without ranks, every process that launches the kernel often enough has a capture. This takes the
 * one whose process has the same position in the run as the original, or else the first. */
static void find_capture(struct kt_rerun *rerun)
{
    struct kt_run_view run;
    struct kt_error ignored;
    char path[PATH_MAX];
    const struct kt_process_view *chosen = NULL;
    if (kt_run_view_open(&run, rerun->folder, &ignored) == 0)
        KT_EACH (process, run)
            if (process->captures.count && (!chosen || process == run.items + rerun->process))
                chosen = process;
    if (chosen && kt_process_capture(chosen, kt_run_capture_id(chosen->captures.items[0]), path))
        rerun->capture = strdup(path);
    kt_run_view_close(&run);
}

const struct kt_rerun *kt_ui_session_running_rerun(const struct kt_ui_session *session)
{
    KT_EACH (rerun, session->reruns)
        if (!rerun->finished)
            return rerun;
    return NULL;
}

void kt_ui_session_finish_reruns(struct kt_ui_session *session)
{
    KT_EACH (rerun, session->reruns) {
        const struct kt_task *task =
            rerun->finished ? NULL : kt_tasks_find(&session->tasks, rerun->task);
        if (!task || task->pid)
            continue;
        find_capture(rerun); /* also after a cancel, which is how an endless application is ended */
        rerun->finished = true;
        rmdir(rerun->folder); /* removes the folder only if nothing was recorded */
    }
}

int kt_make_numbered_folder(const char *stem, char path[PATH_MAX], struct kt_error *err)
{
    for (uint64_t n = 1;; n++) {
        if (kt_path(path, err, "%s-%" PRIu64, stem, n) < 0)
            return -1;
        if (mkdir(path, 0700) == 0)
            return 0;
        if (errno != EEXIST)
            return kt_fail_unavailable(err, "cannot make '%s': %s", path, strerror(errno));
    }
}

int kt_ui_session_make_folder(struct kt_ui_session *session, const char *kind, char path[PATH_MAX],
                              struct kt_error *err)
{
    char stem[PATH_MAX];
    if (!session->out[0] && kt_make_numbered_folder("ktrace-ui", session->out, err) < 0) {
        session->out[0] = '\0';
        return kt_error_wrap(err, "start ktrace ui in a folder that you can write, or with -o DIR");
    }
    if (kt_make_folder(session->out, err) < 0 ||
        kt_path(stem, err, "%s/%s", session->out, kind) < 0 ||
        kt_make_numbered_folder(stem, path, err) < 0)
        return -1;
    session->made_any = true;
    return 0;
}

int kt_answer_task(struct kt_request *request, const struct kt_task *task)
{
    if (!task)
        return -1;
    kt_json_number(&request->json, "task", (int64_t)task->id);
    kt_json_string(&request->json, "command", task->command);
    return 0;
}
