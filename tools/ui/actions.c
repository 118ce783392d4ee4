#include "tools/ui/actions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "common/cuda/driver.h"
#include "tools/ui/session.h"

/* Answers with the task of a read-only command, reusing one that has already run it. Frees
 * `words`. */
static int answer_once(struct kt_request *request, struct kt_strlist *words, int status,
                       struct kt_error *err)
{
    struct kt_tasks *tasks = &request->session->tasks;
    const struct kt_task *task = status < 0 ? NULL : kt_tasks_find_command(tasks, words);
    if (status == 0 && !task)
        task = kt_tasks_run(tasks, words, false, err);
    kt_strlist_free(words);
    return kt_answer_task(request, task);
}

static int start_driver(const void *unused, struct kt_json *json, struct kt_error *err)
{
    char name[96];
    CUdevice device;
    (void)unused;
    kt_forget_injection();
    if (kt_driver_start(err) < 0 || KT_CU(err, cuDeviceGet, &device, 0) < 0 ||
        KT_CU(err, cuDeviceGetName, name, sizeof(name), device) < 0)
        return -1;
    kt_json_string(json, "name", name);
    return 0;
}

int kt_route_gpu(struct kt_request *request, struct kt_error *err)
{
    return kt_answer_task(request,
                          kt_tasks_call(&request->session->tasks, start_driver, NULL, err));
}

int kt_route_summary(struct kt_request *request, struct kt_error *err)
{
    struct kt_ui_session *session = request->session;
    struct kt_strlist words = { 0 };
    KT_EACH (process, session->run)
        if (kt_ui_session_check_links(session, process, err) < 0)
            return -1;
    return answer_once(
        request, &words,
        kt_argv_add(&words, err, "ktrace", "summary", session->target, "--json", NULL), err);
}

/* A recording's file has no trace, so its launches are picked from its list of operations. */
static int show_recording(struct kt_request *request, struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    return answer_once(
        request, &words,
        kt_argv_add(&words, err, "ktrace", "show", request->session->target, "--json", NULL), err);
}

int kt_route_show(struct kt_request *request, struct kt_error *err)
{
    const char *source = request->session->source;
    struct kt_strlist words = { 0 };
    struct kt_ui_launch launch;
    if (kt_ui_session_is_of_recording(request->session) && !*kt_request_text(request, "id"))
        return show_recording(request, err);
    if (kt_ui_session_launch(request, &launch, err) < 0)
        return -1;
    kt_json_bool(&request->json, "recorded", launch.is_recorded);
    return answer_once(request, &words,
                       kt_argv_add(&words, err, "ktrace", "show", launch.target, "--json",
                                   source ? "--source" : NULL, source, NULL),
                       err);
}

int kt_route_replay(struct kt_request *request, struct kt_error *err)
{
    static const char *const switches[][3] = {
        { "time", "--time" },
        { "repeat", "--repeat", "10" },
        { "move", "--move" },
    };
    struct kt_strlist words = { 0 };
    struct kt_ui_launch launch;
    if (kt_ui_session_launch(request, &launch, err) < 0)
        return -1;
    int status = kt_argv_add(&words, err, "ktrace", "replay", launch.target, "--json", NULL);
    for (size_t i = 0; status == 0 && i < KT_COUNT(switches); i++)
        if (kt_request_flag(request, switches[i][0]))
            status = kt_argv_add(&words, err, switches[i][1], switches[i][2], NULL);
    if (status == 0)
        status =
            kt_answer_task(request, kt_tasks_run(&request->session->tasks, &words, false, err));
    kt_strlist_free(&words);
    return status;
}

/* The launch is selected by kernel and nth, because launch ids shift between runs of a threaded
 * program. */
static int rerun_words(const struct kt_request *request, const struct kt_trace *trace,
                       const struct kt_launch_row *launch, const char *folder,
                       struct kt_strlist *words, struct kt_error *err)
{
    int32_t rank = kt_trace_index(trace)->process.rank;
    if (kt_argv_add(words, err, "ktrace", "run", "-o", folder, "-k",
                    kt_trace_kernel_name(trace, launch->kernel)->mangled, "-n",
                    kt_value_text(KT_U64, &launch->nth).text, NULL) < 0 ||
        (rank >= 0 &&
         kt_argv_add(words, err, "--rank", kt_value_text(KT_I32, &rank).text, NULL) < 0) ||
        (kt_request_flag(request, "kill") && kt_argv_add(words, err, "--kill", NULL) < 0) ||
        kt_argv_add(words, err, "--", NULL) < 0)
        return -1;
    return kt_argv_add_all(words, request->session->application, err);
}

static int start_rerun(struct kt_request *request, const struct kt_open_process *process,
                       const struct kt_launch_row *launch, uint64_t row, struct kt_error *err)
{
    struct kt_ui_session *session = request->session;
    struct kt_strlist words = { 0 };
    const struct kt_task *task = NULL;
    char folder[PATH_MAX];
    if (kt_ui_session_make_folder(session, "capture", folder, err) < 0)
        return -1;
    struct kt_rerun *rerun = KT_PUSH(session->reruns);
    if (!rerun)
        return kt_no_memory(err);
    *rerun = (struct kt_rerun){ process->index, launch->id, .row = row, .folder = strdup(folder) };
    if (!rerun->folder)
        (void)kt_no_memory(err);
    else if (rerun_words(request, process->trace, launch, folder, &words, err) == 0)
        task = kt_tasks_run(&session->tasks, &words, true, err);
    rerun->task = task ? task->id : 0;
    rerun->finished = !task;
    kt_strlist_free(&words);
    return kt_answer_task(request, task);
}

int kt_route_capture(struct kt_request *request, struct kt_error *err)
{
    struct kt_ui_session *session = request->session;
    struct kt_open_process *process;
    const struct kt_launch_row *launch;
    uint64_t row;
    if (!session->application)
        return kt_fail_unavailable(
            err, "there is no application to run again; name it after the run, as in "
                 "'ktrace ui RUN -- ./app'");
    if (kt_ui_session_process(request, &process, err) < 0 ||
        kt_request_index(request, "row", kt_trace_launch_count(process->trace), &row, err) < 0 ||
        !(launch = kt_trace_launch(process->trace, row, err)))
        return -1;
    if (!launch->nth)
        return kt_fail_unavailable(
            err, "the GPU launched this kernel by itself, so it cannot be captured");
    /* Only one rerun may run at a time, because two copies of an application would compete for its
     * files, its ports and the GPU's memory. */
    const struct kt_rerun *rerun = kt_ui_session_running_rerun(session);
    if (!rerun)
        return start_rerun(request, process, launch, row, err);
    if (rerun->process == process->index && rerun->launch == launch->id)
        return kt_answer_task(request, kt_tasks_find(&session->tasks, rerun->task));
    return kt_fail_unavailable(err,
                               "the application is still running to capture launch %" PRIu64
                               "; wait for it, or cancel it",
                               rerun->launch);
}

/* Infers a rerun's progress from what its folder holds so far. */
static const char *stage_of(const struct kt_rerun *rerun)
{
    struct kt_strlist processes = { 0 }, captures = { 0 };
    struct kt_error ignored;
    char folder[PATH_MAX];
    if (rerun->finished)
        return rerun->capture ? "captured" : "missed";
    if (kt_run_processes(rerun->folder, &processes, &ignored) == 0)
        KT_EACH (name, processes)
            if (kt_path(folder, &ignored, "%s/%s", rerun->folder, *name) == 0)
                kt_run_captures(folder, &captures, &ignored);
    const char *stage = captures.count ? "finishing" : processes.count ? "running" : "starting";
    kt_strlist_free(&processes);
    kt_strlist_free(&captures);
    return stage;
}

static int find_task(const struct kt_request *request, struct kt_task **task, struct kt_error *err)
{
    uint64_t id;
    if (kt_request_number(request, "task", UINT64_MAX, &id, err) < 0)
        return -1;
    *task = kt_tasks_find(&request->session->tasks, id);
    return *task ? 0 : kt_fail(err, "there is no task %" PRIu64, id);
}

int kt_route_task(struct kt_request *request, struct kt_error *err)
{
    struct kt_json *json = &request->json;
    struct kt_task *task;
    if (find_task(request, &task, err) < 0)
        return -1;
    kt_json_string(json, "state", task->pid ? "running" : task->cancelled ? "cancelled" : "ended");
    kt_json_number(json, "elapsed",
                   (int64_t)((task->pid ? kt_steady_clock() : task->ended) - task->started));
    if (!task->pid && WIFSIGNALED(task->wait_status))
        kt_json_string(json, "signal", strsignal(WTERMSIG(task->wait_status)));
    else if (!task->pid)
        kt_json_number(json, "status", WEXITSTATUS(task->wait_status));
    kt_json_string(json, "log", task->log);
    KT_EACH (rerun, request->session->reruns)
        if (rerun->task == task->id)
            kt_json_string(json, "stage", stage_of(rerun));
    return 0;
}

int kt_route_output(struct kt_request *request, struct kt_error *err)
{
    struct kt_task *task;
    if (find_task(request, &task, err) < 0)
        return -1;
    if (task->pid)
        return kt_fail_unavailable(err, "task %" PRIu64 " is still running", task->id);
    request->file_type = "application/json";
    request->file = fcntl(task->output, F_DUPFD_CLOEXEC, 0);
    return request->file < 0
               ? kt_fail_unavailable(err, "cannot read the output: %s", strerror(errno))
               : 0;
}

int kt_route_cancel(struct kt_request *request, struct kt_error *err)
{
    struct kt_task *task;
    if (find_task(request, &task, err) < 0)
        return -1;
    kt_task_cancel(task);
    return 0;
}
