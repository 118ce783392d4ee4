/* A task is work in a child process, which the web UI polls. Anything that is slow, starts CUDA or
 * reads a capture is a task, so that it can be cancelled and cannot crash the server. */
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
    char *command; /* quoted for a shell; NULL for a function */
    pid_t pid;     /* 0 once it has ended */
    int wait_status;
    uint64_t started, ended, cancelled; /* on the steady clock */
    int output;                         /* a memfd that holds its stdout */
    int log_pipe;
    size_t log_size;
    char log[KT_LOG_LIMIT + 1]; /* the end of its stderr */
};

struct kt_tasks {
    sigset_t mask; /* the signal mask that children start with */
    uint64_t last_id;
    struct kt_task *items[KT_REMEMBERED_LIMIT];
};

/* Runs a command. With `log_stdout`, its stdout goes to the log too. This and kt_tasks_call() give
 * NULL on failure, and a task is valid until the next one is started. */
struct kt_task *kt_tasks_run(struct kt_tasks *tasks, const struct kt_strlist *words,
                             bool log_stdout, struct kt_error *err);
/* Calls a function in a forked child, with a JSON object open on the task's output. */
typedef int kt_task_function(const void *what, struct kt_json *json, struct kt_error *err);
struct kt_task *kt_tasks_call(struct kt_tasks *tasks, kt_task_function *function, const void *what,
                              struct kt_error *err);

struct kt_task *kt_tasks_find(const struct kt_tasks *tasks, uint64_t id);
/* A task with this command that is running or has succeeded, or NULL. */
struct kt_task *kt_tasks_find_command(const struct kt_tasks *tasks, const struct kt_strlist *words);
void kt_task_cancel(struct kt_task *task);

/* Fills in the descriptors to poll, and returns how many. While there are any, call
 * kt_tasks_update() a few times a second, and also after each SIGCHLD. */
size_t kt_tasks_watch(const struct kt_tasks *tasks, struct pollfd watched[KT_RUNNING_LIMIT]);
void kt_tasks_update(struct kt_tasks *tasks);
/* Ends all tasks, and waits for them. */
void kt_tasks_close(struct kt_tasks *tasks);

#endif
