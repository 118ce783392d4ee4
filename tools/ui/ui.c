/* `ktrace ui`: records the application if there is no run yet, and then serves the web UI until it
 * is stopped. Everything happens on one thread, because HDF5 is not thread-safe and tasks are
 * forked. */
#include <errno.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/config/environment.h"
#include "common/config/options.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "tools/cmd/command.h"
#include "tools/ui/http.h"
#include "tools/ui/session.h"

enum { SOURCE, OUT, PORT };

#define TASK_POLL_MS 200

/* Blocks the signals that the server handles, and gives a signalfd for them. *before is the mask
 * that children should start with. */
static int catch_signals(sigset_t *before, struct kt_error *err)
{
    static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < KT_COUNT(endings); i++) {
        struct sigaction action;
        /* A signal that nohup ignores stays ignored. */
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, endings[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&caught, SIGCHLD);
    int signals = signalfd(-1, &caught, SFD_CLOEXEC);
    if (signals < 0)
        return kt_fail_unavailable(err, "cannot wait for signals: %s", strerror(errno));
    sigaddset(&caught, SIGPIPE); /* from sendfile(), when a download is broken off */
    sigprocmask(SIG_BLOCK, &caught, before);
    return signals;
}

static struct signalfd_siginfo next_signal(int signals)
{
    struct signalfd_siginfo info;
    return read(signals, &info, sizeof(info)) == sizeof(info) ? info
                                                              : (struct signalfd_siginfo){ 0 };
}

/* Waits for the first run, during which the application has the terminal. Ctrl-C reaches it
 * directly and ends only it, so a user can stop an endless program and then look at its trace.
 * Returns whether to go on and serve. */
static bool await_recording(pid_t child, int signals)
{
    bool go_on = true;
    do { /* read a signal first, or a pending Ctrl-C would stop the server */
        struct signalfd_siginfo info = next_signal(signals);
        if (info.ssi_signo == SIGCHLD || (info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL))
            continue;
        kill(child, (int)info.ssi_signo);
        go_on = false;
    } while (waitpid(child, NULL, WNOHANG) == 0);
    return go_on;
}

/* Makes the first run. Sets *stopped if a signal told ktrace itself to end meanwhile. */
static int record(struct kt_ui_session *session, int signals, bool *stopped, struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    struct kt_strlist processes = { 0 };
    int status = kt_argv_add(&words, err, "ktrace", "run", "-o", session->target, "--", NULL) < 0
                     ? -1
                     : kt_argv_add_all(&words, session->application, err);
    pid_t child = status < 0 ? -1 : fork();
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &session->tasks.mask, NULL);
        kt_argv_exec(&words);
    }
    kt_strlist_free(&words);
    if (child < 0)
        return status < 0 ? -1
                          : kt_fail_unavailable(err, "cannot start a process: %s", strerror(errno));
    *stopped = !await_recording(child, signals);
    if (kt_run_processes(session->target, &processes, err) < 0 || !processes.count) {
        rmdir(session->target);
        status =
            *stopped ? 0 : kt_fail_unavailable(err, "nothing was recorded, so there is no page");
    }
    kt_strlist_free(&processes);
    return status;
}

/* Unsets the variables that selected the first run's captures. They would keep the Capture button
 * from reaching the launch that the user picks. */
static void forget_selection(void)
{
    for (const struct kt_option *o = kt_option_table; o < kt_option_table + kt_option_count; o++)
        if ((o->selects && o != kt_option_named("budget")) || o == kt_option_named("kill"))
            unsetenv(kt_option_variable(o).text);
}

static void serve(struct kt_ui_session *session, struct kt_http *http, int signals)
{
    for (;;) {
        struct pollfd watched[2 + KT_RUNNING_LIMIT] = {
            { .fd = signals, .events = POLLIN },
            { .fd = kt_http_descriptor(http), .events = POLLIN },
        };
        size_t running = kt_tasks_watch(&session->tasks, watched + 2);
        int timeout = kt_http_timeout(http);
        poll(watched, 2 + running,
             running && (timeout < 0 || timeout > TASK_POLL_MS) ? TASK_POLL_MS : timeout);
        if (watched[0].revents && next_signal(signals).ssi_signo != SIGCHLD)
            return;
        kt_tasks_update(&session->tasks);
        kt_ui_session_finish_reruns(session);
        kt_http_serve(http);
    }
}

/* A path becomes an operand of other commands, so a leading hyphen must not make it look like an
 * option. */
static int plain_path(char path[PATH_MAX], const char *given, struct kt_error *err)
{
    return kt_path(path, err, "%s%s", *given == '-' ? "./" : "", given);
}

static int read_flags(const struct kt_invocation *invocation, struct kt_ui_session *session,
                      uint16_t *port, struct kt_error *err)
{
    const char *const *values = invocation->values;
    uint64_t number = 0;
    if (values[PORT] && (kt_parse_count(values[PORT], &number, err) < 0 || number > UINT16_MAX))
        return kt_fail(err, "--port: '%s' is not a number from 1 to 65535", values[PORT]);
    *port = (uint16_t)number;
    session->source = values[SOURCE];
    if (session->source && access(session->source, R_OK) < 0)
        return kt_fail(err, "--source: cannot read '%s': %s", session->source, strerror(errno));
    return values[OUT] ? plain_path(session->out, values[OUT], err) : 0;
}

/* Leaves the target empty if the command line names no run. */
static int read_operands(const struct kt_invocation *invocation, struct kt_ui_session *session,
                         char target[PATH_MAX], struct kt_error *err)
{
    const char *given = invocation->operands[0];
    session->target = target;
    session->application = invocation->application;
    if (given && !session->application && kt_is_cuda_source(given)) {
        session->application = invocation->operands;
        given = NULL;
    }
    if (!given && !session->application)
        return kt_fail(err, "'ui' needs a RUN, or an application after --; see 'ktrace ui --help'");
    if (!given)
        return 0;
    if (plain_path(target, given, err) < 0)
        return -1;
    if (!session->application && kt_is_file(target) && access(target, X_OK) == 0 &&
        !kt_ends_with(target, ".h5"))
        return kt_fail(err, "'%s' is a program; to run it, write 'ktrace ui -- %s'", given, given);
    return 0;
}

static int open_and_serve(const struct kt_invocation *invocation, struct kt_ui_session *session,
                          struct kt_http **http, int signals, struct kt_error *err)
{
    static char target[PATH_MAX];
    uint16_t port;
    bool stopped = false;
    if (read_flags(invocation, session, &port, err) < 0 ||
        read_operands(invocation, session, target, err) < 0)
        return -1;
    bool needs_recording = session->application && (!*target || access(target, F_OK) < 0);
    /* The port is opened first, so that a taken one is reported before a long recording. */
    if (kt_http_open(session, port, http, err) < 0 ||
        (!*target && kt_make_numbered_folder("ktrace", target, err) < 0) ||
        (needs_recording && record(session, signals, &stopped, err) < 0))
        return -1;
    if (stopped)
        return KT_EXIT_OK;
    if (kt_ui_session_open(session, err) < 0)
        return -1;
    kt_log("serving '%s' until Ctrl-C; open this in a browser:", session->target);
    if (puts(kt_http_url(*http)) < 0 || fflush(stdout) != 0)
        return kt_fail_unavailable(err, "cannot write the output: %s", strerror(errno));
    forget_selection();
    serve(session, *http, signals);
    return KT_EXIT_OK;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    static struct kt_ui_session session;
    struct kt_http *http = NULL;
    int signals = catch_signals(&session.tasks.mask, err);
    if (signals < 0)
        return -1;
    int status = open_and_serve(invocation, &session, &http, signals, err);
    kt_http_close(http);
    kt_ui_session_close(&session);
    close(signals);
    if (session.made_any)
        kt_log("the captures and projects that the page made are in '%s'", session.out);
    return status;
}

const struct kt_command kt_ui_command = {
    .name = "ui",
    .usage = "[RUN|CAPTURE] [OPTION...] [-- APP|FILE.cu [ARGUMENT...]]",
    .summary = "serve a page that profiles, captures, replays and generates by clicking",
    .operand = "RUN",
    .takes_application = true,
    .flags = {
        [SOURCE] = KT_FLAG_SOURCE,
        [OUT] = { "out", 'o', "DIR", "where the page's captures and projects go (default ktrace-ui-N)" },
        [PORT] = { "port", 0, "N", "listen on this port of 127.0.0.1 (default: a free one)" },
    },
    .run = run,
};
