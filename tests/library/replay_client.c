/* Drives one session of <ktrace/replay.h> from its command line, and prints a line of tab-separated
 * fields for each step and each logged message.
 *
 * usage: replay_client CAPTURE [STEP VALUE]...
 */
#include <fcntl.h>
#include <inttypes.h>
#include <ktrace/replay.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static ktrace_session *session;
static ktrace_error error;

static void print_message(const char *message, void *context)
{
    (void)context;
    printf("log\t%s\n", message);
}

static int replay(const char *flags)
{
    const ktrace_result *result;
    const ktrace_difference *d;
    if (ktrace_session_replay(session, (unsigned)strtoul(flags, NULL, 10), &result, &error) < 0)
        return -1;
    printf("result\t%s\t%" PRIu64 "\t%u\t%u\t%s\n", ktrace_verdict_name(result->verdict),
           result->runs, result->time->samples, result->recorded_time->samples,
           result->kernel ? result->kernel : "-");
    for (size_t i = 0; (d = ktrace_session_difference(session, i)); i++)
        printf("difference\t%zu\t%" PRIu64 "\t%s\t%g\t%g\n", d->buffer, d->offset, d->dtype,
               d->expected, d->got);
    return 0;
}

static void *replay_plainly(void *status)
{
    *(int *)status = replay("0");
    return NULL;
}

/* The worker must outlive the thread that started it. */
static int replay_on_a_thread(void)
{
    pthread_t thread;
    int status = -1;
    if (pthread_create(&thread, NULL, replay_plainly, &status) == 0)
        pthread_join(thread, NULL);
    return status;
}

/* The pipe must end when this process closes it, although the worker is still there. */
static int replay_with_a_pipe(void)
{
    int ends[2];
    char byte;
    if (pipe2(ends, O_NONBLOCK) < 0 || replay("0") < 0)
        return -1;
    close(ends[1]);
    printf("%s\n", read(ends[0], &byte, 1) == 0 ? "ended" : "held");
    return close(ends[0]);
}

static int step(const char *name, const char *value)
{
    ktrace_shape shape = { { (uint32_t)strtoul(value, NULL, 10), 1, 1 }, { 256, 1, 1 }, 0 };
    if (!strcmp(name, "replay"))
        return replay(value);
    if (!strcmp(name, "thread"))
        return replay_on_a_thread();
    if (!strcmp(name, "code"))
        return ktrace_session_load_code(session, value[0] ? value : NULL, NULL, NULL, &error);
    if (!strcmp(name, "grid"))
        return ktrace_session_set_shape(session, 0, value[0] ? &shape : NULL, &error);
    if (!strcmp(name, "atol") && value[0])
        return ktrace_session_set_tolerance(session, 0, strtod(value, NULL), &error);
    if (!strcmp(name, "view"))
        return ktrace_session_add_view(session, value, &error);
    if (!strcmp(name, "timeout"))
        return ktrace_session_set_timeout(session, strtod(value, NULL), &error);
    if (!strcmp(name, "repeat"))
        return ktrace_session_set_repeat(session, strtoull(value, NULL, 10), &error);
    if (!strcmp(name, "chdir"))
        return chdir(value);
    if (!strcmp(name, "atol"))
        ktrace_session_clear_tolerance(session);
    else if (!strcmp(name, "touch"))
        return utimensat(AT_FDCWD, value, (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0);
    else if (!strcmp(name, "pipe"))
        return replay_with_a_pipe();
    else if (!strcmp(name, "ignore-children"))
        signal(SIGCHLD, SIG_IGN);
    else
        abort();
    return 0;
}

int main(int argc, char **argv)
{
    ktrace_capture *capture;
    ktrace_set_log_callback(print_message, NULL);
    if (argc < 2 || ktrace_capture_open(argv[1], &capture, &error) < 0 ||
        ktrace_session_open(capture, 0, &session, &error) < 0)
        return 1;
    for (int i = 2; i + 1 < argc; i += 2)
        if (step(argv[i], argv[i + 1]) < 0)
            printf("error\t%d\t%s\n", error.kind, error.message);
    ktrace_session_close(session);
    ktrace_capture_close(capture);
    return 0;
}
