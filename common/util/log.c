#include "common/util/log.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/util/utf8.h"

#define PREFIX "ktrace: "
#define MESSAGE_SIZE 2039 /* with the prefix, a line stays under 2 KiB */

static kt_log_sink *current_sink = kt_log_to_stderr;
static void *sink_context;

static struct stat pinned_stderr;
static bool stderr_is_pinned;

void kt_log_set_sink(kt_log_sink *sink, void *context)
{
    current_sink = sink;
    sink_context = context;
}

void kt_log_only_to_this_stderr(void)
{
    fstat(STDERR_FILENO, &pinned_stderr);
    stderr_is_pinned = true;
}

static bool may_write_to_stderr(void)
{
    struct stat now;
    return !stderr_is_pinned ||
           (fstat(STDERR_FILENO, &now) == 0 && now.st_dev == pinned_stderr.st_dev &&
            now.st_ino == pinned_stderr.st_ino);
}

void kt_log_to_stderr(const char *message, void *context)
{
    char line[sizeof(PREFIX) + MESSAGE_SIZE];
    int length = snprintf(line, sizeof(line), PREFIX "%.*s\n", MESSAGE_SIZE - 1, message);
    (void)context;

    /* If stderr is a closed pipe, the write raises SIGPIPE. The signal is blocked and then
     * consumed, so that it cannot end an application that never wrote to that pipe itself. */
    sigset_t broken_pipe, previous;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    sigprocmask(SIG_BLOCK, &broken_pipe, &previous);
    if (may_write_to_stderr() && write(STDERR_FILENO, line, (size_t)length) < 0 && errno == EPIPE)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){ 0 });
    sigprocmask(SIG_SETMASK, &previous, NULL);
}

void kt_log(const char *format, ...)
{
    if (!current_sink)
        return;
    int saved_errno = errno;
    char message[MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    current_sink(kt_sanitize(message), sink_context);
    errno = saved_errno;
}
