#include "tools/process/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/install.h"
#include "common/util/log.h"
#include "tools/output/shell.h"

#define SENDER_TIMEOUT_MS 200 /* a launcher signals a job one process after another */
#define HELPER_TIMEOUT_MS 10000

/* A signal from a terminal, or to the whole group or job, reaches the application by itself, and a
 * second one means "abort now" to many programs. Nothing in a signal tells how it was sent, but an
 * idle process beside us gets only those. It reports each on a pipe. */
static pid_t start_helper(const char *path, int *reports)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t helper = fork();
    if (helper == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], 0);
        closefrom(1);
        execl(path, "signal-helper", NULL);
        _exit(1); /* every signal is then forwarded */
    }
    close(ends[1]);
    *reports = ends[0];
    return helper;
}

static sigset_t seen;

/* False if the witness fell silent without reporting the signal, or has ended. */
static bool await_report(int reports, int signal, int milliseconds)
{
    char number;
    while (!sigismember(&seen, signal) &&
           poll(&(struct pollfd){ .fd = reports, .events = POLLIN }, 1, milliseconds) > 0 &&
           read(reports, &number, 1) == 1)
        sigaddset(&seen, number);
    return sigismember(&seen, signal);
}

static bool helper_got_signal(pid_t helper, int reports, int signal)
{
    /* It may just not have had a core. Signals come in the order of their numbers, so once it has
     * reported this one it has reported all that we forward. */
    if (!await_report(reports, signal, SENDER_TIMEOUT_MS) && kill(helper, SIGCHLD) == 0)
        await_report(reports, SIGCHLD, HELPER_TIMEOUT_MS);
    bool got_it = sigismember(&seen, signal);
    sigdelset(&seen, signal);
    sigdelset(&seen, SIGCHLD);
    return got_it;
}

static int await_application(pid_t application, pid_t helper, const sigset_t *signals, int reports)
{
    for (;;) {
        siginfo_t info;
        int status, signal = sigwaitinfo(signals, &info);
        if (signal > 0 && signal != SIGCHLD &&
            (!helper_got_signal(helper, reports, signal) || getpgid(application) != getpgrp()) &&
            info.si_pid != application)
            kill(application, signal);
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == application)
                return status;
    }
}

int kt_supervise(const char *program, char **arguments, int *wait_status, struct kt_error *err)
{
    static const int forwarded[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD };
    struct sigaction on_child;
    sigset_t signals, before;
    char path[PATH_MAX];
    int reports = -1;
    if (kt_installed_path("lib/ktrace/signal-helper", path, err) < 0)
        return -1;
    sigemptyset(&signals);
    for (size_t i = 0; i < KT_COUNT(forwarded); i++)
        sigaddset(&signals, forwarded[i]);
    sigprocmask(SIG_BLOCK, &signals, &before);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &on_child);
    pid_t helper = start_helper(path, &reports), application = helper < 0 ? -1 : fork();
    if (application < 0)
        return kt_fail_unavailable(err, "cannot start '%s': %s", arguments[0], strerror(errno));
    if (application == 0) {
        sigaction(SIGCHLD, &on_child, NULL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(program, arguments);
        kt_log("cannot run '%s': %s", arguments[0], strerror(errno));
        _exit(126);
    }
    *wait_status = await_application(application, helper, &signals, reports);
    if (waitpid(helper, NULL, WNOHANG) == 0 && kill(helper, SIGKILL) == 0)
        waitpid(helper, NULL, 0);
    close(reports);
    /* A signal that ended the application is spent. A new one may end the wait for recorders. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){ 0 }) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return 0;
}

/* Our parent sees what it would have seen of the application. PID 1 cannot be killed so. */
int kt_exit_like_application(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    sigaction(WTERMSIG(wait_status), &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    kill(getpid(), WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}
