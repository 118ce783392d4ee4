/* Each task leads a process group, so that cancelling it reaches the application or the compiler
 * that it started. */
#include "tools/ui/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/log.h"
#include "common/util/system_calls.h"

#define GRACE (3 * KT_SECOND) /* between SIGTERM and SIGKILL */
#define READS_AT_A_TIME 16    /* so that a flood of output cannot block requests */

static void forget(struct kt_task **slot)
{
    struct kt_task *task = *slot;
    if (!task)
        return;
    if (task->output >= 0)
        close(task->output);
    if (task->log_pipe >= 0)
        close(task->log_pipe);
    free(task->command);
    free(task);
    *slot = NULL;
}

/* Gives an empty slot, or else that of the task that ended longest ago. NULL if too many are
 * running. */
static struct kt_task **free_slot(struct kt_tasks *tasks)
{
    struct kt_task **best = NULL;
    size_t running = 0;
    for (struct kt_task **slot = tasks->items; slot < tasks->items + KT_REMEMBERED_LIMIT; slot++)
        if (*slot && (*slot)->pid)
            running++;
        else if (!best || !*slot || (*best && (*slot)->ended < (*best)->ended))
            best = slot;
    return running < KT_RUNNING_LIMIT ? best : NULL;
}

static void become_child(const struct kt_tasks *tasks, int output, int log)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    kt_close_from(STDERR_FILENO + 1);
    sigprocmask(SIG_SETMASK, &tasks->mask, NULL);
}

/* Returns twice, as fork() does: the child's task has the pid 0. */
static struct kt_task *fork_task(struct kt_tasks *tasks, bool log_stdout, struct kt_error *err)
{
    struct kt_task **slot = free_slot(tasks), *task;
    int ends[2] = { -1, -1 };
    if (!slot) {
        kt_error_set(err, KT_EXIT_UNAVAILABLE,
                     "%d tasks are running already; wait for one, or cancel it", KT_RUNNING_LIMIT);
        return NULL;
    }
    forget(slot);
    if (!(task = *slot = calloc(1, sizeof(*task)))) {
        (void)kt_no_memory(err);
        return NULL;
    }
    task->id = ++tasks->last_id;
    task->started = kt_steady_clock();
    task->output = memfd_create("output", MFD_CLOEXEC);
    task->pid = task->output < 0 || pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    task->log_pipe = ends[0];
    if (task->pid == 0) {
        become_child(tasks, log_stdout ? ends[1] : task->output, ends[1]);
        return task;
    }
    if (task->pid < 0) {
        kt_error_set(err, KT_EXIT_UNAVAILABLE, "cannot start a process: %s", strerror(errno));
        forget(slot);
    } else {
        setpgid(task->pid, task->pid); /* a cancel may come before the child has run */
        fcntl(task->log_pipe, F_SETFL, O_NONBLOCK);
    }
    if (ends[1] >= 0)
        close(ends[1]);
    return *slot;
}

struct kt_task *kt_tasks_run(struct kt_tasks *tasks, const struct kt_strlist *words,
                             bool log_stdout, struct kt_error *err)
{
    struct kt_task *task = fork_task(tasks, log_stdout, err);
    if (task && !task->pid)
        kt_argv_exec(words);
    if (task)
        task->command = kt_argv_line(words);
    return task;
}

struct kt_task *kt_tasks_call(struct kt_tasks *tasks, kt_task_function *function, const void *what,
                              struct kt_error *err)
{
    struct kt_task *task = fork_task(tasks, false, err);
    if (!task || task->pid)
        return task;
    struct kt_json json = { .out = stdout };
    kt_json_object(&json, NULL);
    if (function(what, &json, err) < 0) {
        kt_log("%s", err->message);
        _exit((int)err->exit_code);
    }
    kt_json_end(&json);
    _exit(fflush(stdout) == 0 ? KT_EXIT_OK : KT_EXIT_UNAVAILABLE);
}

struct kt_task *kt_tasks_find(const struct kt_tasks *tasks, uint64_t id)
{
    for (size_t i = 0; i < KT_REMEMBERED_LIMIT; i++)
        if (tasks->items[i] && tasks->items[i]->id == id)
            return tasks->items[i];
    return NULL;
}

struct kt_task *kt_tasks_find_command(const struct kt_tasks *tasks, const struct kt_strlist *words)
{
    struct kt_task *found = NULL;
    char *line = kt_argv_line(words);
    for (size_t i = 0; line && !found && i < KT_REMEMBERED_LIMIT; i++) {
        struct kt_task *task = tasks->items[i];
        if (task && task->command && !task->cancelled && !task->wait_status &&
            strcmp(task->command, line) == 0)
            found = task;
    }
    free(line);
    return found;
}

void kt_task_cancel(struct kt_task *task)
{
    if (!task->pid || task->cancelled)
        return;
    task->cancelled = kt_steady_clock();
    kill(-task->pid, SIGTERM);
}

size_t kt_tasks_watch(const struct kt_tasks *tasks, struct pollfd watched[KT_RUNNING_LIMIT])
{
    size_t count = 0;
    for (size_t i = 0; i < KT_REMEMBERED_LIMIT; i++)
        if (tasks->items[i] && tasks->items[i]->pid)
            watched[count++] = (struct pollfd){ .fd = tasks->items[i]->log_pipe, .events = POLLIN };
    return count;
}

static void close_log(struct kt_task *task)
{
    if (task->log_pipe >= 0)
        close(task->log_pipe);
    task->log_pipe = -1;
}

static void read_log(struct kt_task *task)
{
    for (int i = 0; task->log_pipe >= 0 && i < READS_AT_A_TIME; i++) {
        if (task->log_size == KT_LOG_LIMIT)
            memmove(task->log, task->log + KT_LOG_LIMIT / 2, task->log_size = KT_LOG_LIMIT / 2);
        char *end = task->log + task->log_size;
        ssize_t got = read(task->log_pipe, end, KT_LOG_LIMIT - task->log_size);
        if (got == 0)
            close_log(task);
        if (got <= 0)
            break;
        for (char *zero = end; (zero = memchr(zero, '\0', (size_t)(end + got - zero)));)
            *zero = '?';
        task->log_size += (size_t)got;
    }
    task->log[task->log_size] = '\0';
}

static void update(struct kt_task *task)
{
    siginfo_t info = { 0 };
    /* WNOWAIT leaves the child unreaped, so its process group id cannot be reused before the kill
     * below. */
    waitid(P_PID, (id_t)task->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    /* Processes that a task leaves behind, such as an application's workers, would keep the GPU. */
    if (info.si_pid || (task->cancelled && kt_steady_clock() - task->cancelled > GRACE))
        kill(-task->pid, SIGKILL);
    read_log(task);
    if (!info.si_pid)
        return;
    waitpid(task->pid, &task->wait_status, 0);
    close_log(task);
    task->pid = 0;
    task->ended = kt_steady_clock();
}

void kt_tasks_update(struct kt_tasks *tasks)
{
    for (size_t i = 0; i < KT_REMEMBERED_LIMIT; i++)
        if (tasks->items[i] && tasks->items[i]->pid)
            update(tasks->items[i]);
}

void kt_tasks_close(struct kt_tasks *tasks)
{
    struct pollfd watched[KT_RUNNING_LIMIT];
    for (size_t i = 0; i < KT_REMEMBERED_LIMIT; i++)
        if (tasks->items[i])
            kt_task_cancel(tasks->items[i]);
    for (size_t count; (count = kt_tasks_watch(tasks, watched)); kt_tasks_update(tasks))
        poll(watched, count, 10);
    for (size_t i = 0; i < KT_REMEMBERED_LIMIT; i++)
        forget(&tasks->items[i]);
}
