/* Work in child processes, which the page polls. Whatever is slow, starts CUDA or reads a capture
 * is a task, so that it can be cancelled and cannot take the server down. */
#ifndef KT_UI_TASKS_H
#define KT_UI_TASKS_H

#include <poll.h>
#include <signal.h>

#include "tools/output/json.h"
#include "tools/ui/argv.h"

#define KT_RUNNING_LIMIT 16
#define KT_REMEMBERED_LIMIT 128
#define KT_LOG_LIMIT (64 * KT_KIB)

struct kt_task {
    uint64_t id;   /* from 1 */
    char *command; /* as a shell would take it; NULL for a function */
    pid_t pid;     /* 0 once it has ended */
    int wait_status;
    uint64_t started, ended, cancelled; /* on the steady clock */
    int output;                         /* a file in memory, with its stdout */
    int log_pipe;
    size_t log_size;
    char log[KT_LOG_LIMIT + 1]; /* the end of its stderr */
};

struct kt_tasks {
    sigset_t mask; /* that children start with */
    uint64_t last_id;
    struct kt_task *items[KT_REMEMBERED_LIMIT];
};

/* Runs a command. With `chatty` its stdout goes to the log too. Both give NULL on failure, and a
 * task is valid until the next is started. */
struct kt_task *kt_tasks_run(struct kt_tasks *tasks, const struct kt_strlist *words,
                             bool log_stdout, struct kt_error *err);
/* Calls a function in a copy of this process, with an object open on the task's output. */
typedef int kt_task_function(const void *what, struct kt_json *json, struct kt_error *err);
struct kt_task *kt_tasks_call(struct kt_tasks *tasks, kt_task_function *function, const void *what,
                              struct kt_error *err);

struct kt_task *kt_tasks_find(const struct kt_tasks *tasks, uint64_t id);
/* A task with this command that is running or has succeeded, or NULL. */
struct kt_task *kt_tasks_find_command(const struct kt_tasks *tasks, const struct kt_strlist *words);
void kt_task_cancel(struct kt_task *task);

/* Fills in what to wait for, and returns how many. While there is any, call kt_tasks_update() a few
 * times a second; and also after each SIGCHLD. */
size_t kt_tasks_watch(const struct kt_tasks *tasks, struct pollfd watched[KT_RUNNING_LIMIT]);
void kt_tasks_update(struct kt_tasks *tasks);
/* Ends all tasks, and waits for them. */
void kt_tasks_close(struct kt_tasks *tasks);

#endif
