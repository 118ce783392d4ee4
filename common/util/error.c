#include "common/util/error.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

void kt_error_set(struct kt_error *err, enum kt_exit code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    err->exit_code = code;
}

void kt_error_prefix(struct kt_error *err, const char *format, ...)
{
    struct kt_error inner = *err;
    char prefix[sizeof(err->message) / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof(prefix), format, args);
    va_end(args);
    kt_error_set(err, inner.exit_code, "%s: %s", prefix, inner.message);
}

static char *mend(char *text, bool controls_too)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    for (char *c = text; *c;) {
        wchar_t code = 0;
        size_t length = mbrtowc(&code, c, strnlen(c, 4), &(mbstate_t){ 0 });
        bool control = code < ' ' || (code >= 0x7f && code <= 0x9f);
        if (length > 4 || code > 0x10ffff || (control && controls_too))
            *c++ = '?';
        else
            c += length;
    }
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return text;
}

static bool is_plain(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

char *kt_utf8_repair(char *text)
{
    return is_plain(text) ? text : mend(text, false);
}

char *kt_sanitize(char *text)
{
    return is_plain(text) ? text : mend(text, true);
}

static struct stat only_stderr;
static bool stderr_is_fixed;

void kt_log_only_to_this_stderr(void)
{
    fstat(STDERR_FILENO, &only_stderr);
    stderr_is_fixed = true;
}

static bool may_speak(void)
{
    struct stat now;
    return !stderr_is_fixed ||
           (fstat(STDERR_FILENO, &now) == 0 && now.st_dev == only_stderr.st_dev &&
            now.st_ino == only_stderr.st_ino);
}

void kt_log(const char *format, ...)
{
    int saved_errno = errno;
    char line[2048] = "ktrace: ";
    size_t length = strlen(line);
    va_list args;
    va_start(args, format);
    vsnprintf(line + length, sizeof(line) - length - 1, format, args);
    va_end(args);
    length = strlen(kt_sanitize(line));
    line[length++] = '\n';

    /* A closed pipe on stderr must not end a program that never wrote to it. */
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    if (may_speak() && write(STDERR_FILENO, line, length) < 0 && errno == EPIPE)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){ 0 });
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
}
