/* Only the main thread writes files, and only it runs the cleanup, so the table needs no lock. The
 * signal handler calls nothing that allocates or locks. */
#include "tools/process/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "common/util/programs.h"
#include "common/util/system_calls.h"

#define TEMPORARY_LIMIT 8 /* the deepest nesting is a partial file in a scratch folder */
#define REMOVAL_ATTEMPTS 20

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU };

static struct temporary {
    /* A child of fork() inherits the table, and must leave its parent's files alone. The slot is
     * free when this is not the process's own id. */
    _Atomic pid_t owner;
    char path[PATH_MAX];
} temporaries[TEMPORARY_LIMIT];

static void track_temporary(const char *path, bool in_use)
{
    pid_t self = getpid();
    for (struct temporary *t = temporaries; t < temporaries + TEMPORARY_LIMIT; t++) {
        if (in_use && t->owner != self) {
            snprintf(t->path, sizeof(t->path), "%s", path);
            t->owner = self;
            return;
        }
        if (!in_use && t->owner == self && strcmp(t->path, path) == 0)
            t->owner = 0;
    }
}

static bool remove_at(int parent, const char *name);

static void remove_entry(int folder, const char *name, void *unused)
{
    (void)unused;
    remove_at(folder, name);
}

/* Removes a file or a whole folder, without following links. kt_remove_tree() cannot serve here,
 * because nftw() allocates memory. Returns whether the name is gone. */
static bool remove_at(int parent, const char *name)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return unlinkat(parent, name, 0) == 0 || errno == ENOENT;
    kt_each_name(folder, remove_entry, NULL);
    close(folder);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

static void clean_up_and_end(int number)
{
    /* The main thread would go on making files while another thread removed them. */
    if (kt_thread_id() != getpid()) {
        int saved_errno = errno;
        syscall(SYS_tgkill, getpid(), getpid(), number);
        errno = saved_errno;
        return;
    }
    /* A signal that was sent to ktrace alone has not reached the compiler. */
    pid_t compiler = kt_running_program();
    if (compiler > 0)
        kill(compiler, SIGTERM);
    /* The compiler's own children may add a file to a folder just as it is being emptied. */
    for (struct temporary *t = temporaries; t < temporaries + TEMPORARY_LIMIT; t++)
        for (int attempt = 0; t->owner == getpid() && attempt < REMOVAL_ATTEMPTS; attempt++)
            if (remove_at(AT_FDCWD, t->path))
                break;
    /* The signal is blocked in its handler, so it ends the process as the handler returns. */
    signal(number, SIG_DFL);
    raise(number);
}

static void do_nothing(int number)
{
    (void)number;
}

static void replace_default_action(int number, void (*handler)(int))
{
    struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART }, current;
    sigfillset(&action.sa_mask);
    if (sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_DFL)
        sigaction(number, &action, NULL);
}

void kt_cleanup_install(void)
{
    /* SIG_IGN would be inherited by the application, whereas exec() resets a handler. */
    replace_default_action(SIGXFSZ, do_nothing);
    /* No default action ends PID 1, so its files must stay. */
    if (getpid() == 1)
        return;
    kt_observe_temporaries(track_temporary);
    for (size_t i = 0; i < KT_COUNT(ending_signals); i++)
        replace_default_action(ending_signals[i], clean_up_and_end);
}
