#include "replay/worker/worker_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/install.h"
#include "common/util/log.h"

#define WORKER_PATH "lib/ktrace/ktrace-worker"
/* The deadline is generous, because ending a worker that is merely slow would fail a good case. */
#define GRACE_SECONDS 600        /* beyond what the worker says that its work may take */
#define LEAST_RATE (10 * KT_MIB) /* bytes a second, to read and compare memory */

void kt_occupy_closed_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

void kt_output_relay(enum kt_output output, const char *text)
{
    if (output != KT_OUTPUT_TO_LOG) {
        dprintf(STDERR_FILENO, "%s", text);
        return;
    }
    for (size_t length; *(text += strspn(text, "\n")); text += length) {
        length = strcspn(text, "\n");
        kt_log("%.*s", (int)length, text);
    }
}

static void flush_line(struct kt_worker_process *w)
{
    if (w->line_length)
        kt_log("%.*s", (int)w->line_length, w->line);
    w->line_length = 0;
}

/* Logs all that the pipe holds now. */
static void drain_output(struct kt_worker_process *w)
{
    char bytes[4096];
    ssize_t count = -1;
    while (w->output >= 0 && (count = read(w->output, bytes, sizeof(bytes))) > 0)
        for (ssize_t i = 0; i < count; i++) {
            if (bytes[i] != '\n')
                w->line[w->line_length++] = bytes[i];
            if (bytes[i] == '\n' || w->line_length == sizeof(w->line))
                flush_line(w);
        }
    if (count == 0) {
        close(w->output);
        w->output = -1;
    }
}

/* Moves a pair of new descriptors above the standard three, which the program may have closed. */
static int lift(int pair[2])
{
    for (int i = 0; i < 2; i++) {
        int low = pair[i];
        if (low > STDERR_FILENO)
            continue;
        pair[i] = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    return pair[0] < 0 || pair[1] < 0 ? -1 : 0;
}

/* A worker that held a pipe or a lock of the program's would keep the program waiting for it. */
static void close_inherited(posix_spawn_file_actions_t *actions)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            posix_spawn_file_actions_addclose(actions, fd);
    }
    closedir(descriptors);
}

/* Returns 0 or an errno value. The worker's end of the socket takes the number of ours, which is
 * sure to be free in the child. */
static int spawn(struct kt_worker_process *w, char *path, int theirs, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    char number[16];
    char *argv[] = { path, number, NULL };
    snprintf(number, sizeof(number), "%d", w->socket);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    close_inherited(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, w->socket);
    if (output >= 0) {
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    }
    int cause = posix_spawn(&w->pid, path, &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

static void *serve_on_thread(void *worker)
{
    const struct kt_worker_process *w = worker;
    w->setup.serve_here(w->thread_socket);
    close(w->thread_socket);
    return NULL;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

int kt_worker_start(struct kt_worker_process *w, const struct kt_worker_setup *setup,
                    struct kt_error *err)
{
    char path[PATH_MAX];
    int ends[2] = { -1, -1 }, output[2] = { -1, -1 }, cause;
    bool has_pipe = setup->output == KT_OUTPUT_TO_LOG && !setup->serve_here;
    free(w->extra);
    *w = (struct kt_worker_process){ .setup = *setup };
    if (!setup->serve_here && kt_installed_path(WORKER_PATH, path, err) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || lift(ends) < 0 ||
        (has_pipe && (pipe2(output, O_CLOEXEC) < 0 || lift(output) < 0 ||
                      fcntl(output[0], F_SETFL, O_NONBLOCK) < 0))) {
        cause = errno;
    } else {
        w->socket = ends[0];
        w->thread_socket = ends[1];
        w->output = output[0];
        cause = setup->serve_here ? pthread_create(&w->thread, NULL, serve_on_thread, w)
                                  : spawn(w, path, ends[1], output[1]);
    }
    if (cause || !setup->serve_here)
        close_if_open(ends[1]);
    close_if_open(output[1]);
    w->running = !cause;
    if (w->running)
        return 0;
    close_if_open(ends[0]);
    close_if_open(output[0]);
    return kt_fail_unavailable(err, "cannot start a worker: %s", strerror(cause));
}

static bool is_cancelled(const struct kt_worker_process *w)
{
    return w->pid && w->setup.cancelled && *w->setup.cancelled;
}

/* Waits until the socket has a message or is closed, and kills a worker that is cancelled or takes
 * more than `allowed` seconds. Seconds are counted and not read from a clock, so that the time for
 * which a whole job is suspended is not held against its worker. Returns false after a kill. */
static bool await_socket(struct kt_worker_process *w, uint64_t allowed)
{
    for (uint64_t idle = 0; idle < allowed || w->setup.serve_here;) {
        if (is_cancelled(w)) {
            kill(w->pid, SIGKILL);
            return false;
        }
        struct pollfd files[] = { { .fd = w->socket, .events = POLLIN },
                                  { .fd = w->output, .events = POLLIN } };
        if (poll(files, KT_COUNT(files), 1000) == 0)
            idle++;
        if (files[1].revents)
            drain_output(w);
        if (files[0].revents)
            return true;
    }
    kt_log("warning: a worker has been stuck for %" PRIu64 " minutes; ending it", allowed / 60);
    kill(w->pid, SIGKILL);
    return false;
}

/* A process that is stuck in the GPU's kernel module outlives even SIGKILL. If the program reaps
 * its children by itself, the status is not known. */
static int reap(struct kt_worker_process *w, struct kt_error *err)
{
    int status = 0;
    if (w->setup.serve_here)
        pthread_join(w->thread, NULL);
    for (uint64_t start = kt_steady_clock(); w->pid && waitpid(w->pid, &status, WNOHANG) == 0;
         kt_poll_pause(start))
        if (kt_steady_clock() - start > GRACE_SECONDS * KT_SECOND)
            return kt_fail_unavailable(err, "a worker, process %d, does not end", w->pid);
    snprintf(w->ending, sizeof(w->ending), "%s",
             WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
    return 0;
}

/* For a worker that has ended or is about to. Its GPU memory is free only once it is gone. */
static int finish(struct kt_worker_process *w, struct kt_error *err)
{
    int status = reap(w, err);
    drain_output(w);
    flush_line(w);
    close_if_open(w->output);
    close(w->socket);
    w->running = false;
    return status;
}

static int await_end(struct kt_worker_process *w, struct kt_error *err)
{
    await_socket(w, GRACE_SECONDS);
    return finish(w, err);
}

enum kt_exchange kt_worker_exchange(struct kt_worker_process *w, const struct kt_message *request,
                                    struct kt_reply *reply, struct kt_error *err)
{
    enum kt_exchange death = KT_EXCHANGE_DIED_BEFORE;
    uint64_t allowed = GRACE_SECONDS;
    struct kt_message message;
    if (kt_message_send(w->socket, request, err) < 0)
        shutdown(w->socket, SHUT_WR); /* in case the worker is still waiting for the rest */
    while (await_socket(w, allowed) && kt_message_receive(w->socket, &message, err) == 0) {
        free(w->extra);
        w->extra = (void *)message.extra;
        w->extra_size = message.extra_size;
        if (message.kind == KT_MESSAGE_REPLY) {
            *reply = message.body.reply;
            drain_output(w);
            flush_line(w);
            return reply->is_last && await_end(w, err) < 0 ? KT_EXCHANGE_FAILED
                                                           : KT_EXCHANGE_REPLIED;
        }
        death = KT_EXCHANGE_DIED;
        allowed = GRACE_SECONDS + message.body.working.nanoseconds / KT_SECOND +
                  message.body.working.bytes / LEAST_RATE;
    }
    shutdown(w->socket, SHUT_WR);
    if (finish(w, err) < 0)
        return KT_EXCHANGE_FAILED;
    if (!is_cancelled(w))
        return death;
    kt_error_set(err, KT_EXIT_UNAVAILABLE, KT_CANCELLED);
    return KT_EXCHANGE_FAILED;
}

void kt_worker_stop(struct kt_worker_process *w)
{
    struct kt_error ignored;
    free(w->extra);
    w->extra = NULL;
    if (!w->running)
        return;
    kt_message_send(w->socket, &(struct kt_message){ .kind = KT_MESSAGE_QUIT }, &ignored);
    await_end(w, &ignored);
}
