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
#include "common/util/system_calls.h"
#include "tools/output/shell.h"

#define SENDER_TIMEOUT_MS 200 /* a launcher signals a job's processes one by one */
#define HELPER_TIMEOUT_MS 10000

/* A signal from a terminal, or one sent to the whole process group or job, reaches the application
 * directly. It must not be forwarded too, because many programs take a second one to mean "abort
 * now". A signal does not tell how it was sent, so an idle helper process runs beside ktrace: if
 * the helper got the signal too, it was sent to the group. The helper reports each signal on a
 * pipe. */
static pid_t start_helper(const char *path, int *reports)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t helper = fork();
    if (helper == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], 0);
        kt_close_from(1);
        execl(path, "signal-helper", NULL);
        _exit(1); /* without the helper, every signal is forwarded */
    }
    close(ends[1]);
    *reports = ends[0];
    return helper;
}

static sigset_t seen;

/* Returns false if the helper has ended, or does not report the signal in time. */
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
    /* The helper may not have been scheduled yet. Pending signals are delivered in the order of
     * their numbers, and SIGCHLD's is above all that are forwarded. So once the helper has reported
     * a SIGCHLD, it has reported everything that it got before. */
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
    /* Signals that are still pending were meant for the application, so they are discarded. A new
     * one may still interrupt the wait for the recorders. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){ 0 }) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return 0;
}

/* ktrace's parent should see the status that the application ended with. PID 1 cannot kill itself
 * with a signal, so it returns the code that a shell would report. */
int kt_exit_like_application(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    sigaction(WTERMSIG(wait_status), &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    kill(getpid(), WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}
