/* A middle process starts the program and exits, which makes the program an orphan. The middle
 * process has no exit signal, so a plain wait() does not see it. It shares the application's
 * memory, so starting it is cheap however large the application is. */
#include "tracer/core/spawn.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/format/channel.h"
#include "common/util/files.h"
#include "common/util/log.h"
#include "common/util/system_calls.h"

/* A middle process that has to stay outlives the call that made it, and keeps this. */
struct middle {
    char *const *arguments;
    char **environment;
    int channel_fd;
    posix_spawn_file_actions_t actions;
    bool stay;
    atomic_int result; /* -1 until known, then an errno value */
    alignas(16) char stack[128 * KT_KIB];
};
static KT_ARRAY(struct middle *) staying;

/* The middle process shares the thread-local storage of the thread that made it. Once that thread
 * continues, the middle process may make only bare system calls. */
__attribute__((no_sanitize("address", "undefined"))) static int run_middle(void *opaque)
{
    struct middle *middle = opaque;
    pid_t program;
    setsid(); /* A new session keeps Ctrl-C from reaching the program. */
    /* This process has its own copy of the application's descriptors. */
    if (middle->channel_fd >= 0) {
        dup2(middle->channel_fd, KT_CHANNEL_FD);
        fcntl(KT_CHANNEL_FD, F_SETFD, 0); /* dup2() does nothing if the two are the same */
    }
    kt_close_from(middle->channel_fd >= 0 ? KT_CHANNEL_FD + 1 : KT_CHANNEL_FD);
    int result = posix_spawn(&program, middle->arguments[0], &middle->actions, NULL,
                             middle->arguments, middle->environment);
    bool stay = middle->stay && result == 0;
    if (stay)
        kt_close_from(0);
    middle->result = result;
    if (stay)
        syscall(SYS_wait4, program, NULL, 0, NULL);
    return 0;
}

/* The recorder needs the options and the job's variables, but nothing that injects code. */
static char **clean_environment(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **copy = calloc(count + 1, sizeof(*copy));
    for (size_t i = 0; copy && i < count; i++)
        if (strncmp(environ[i], "LD_", 3) != 0 && strncmp(environ[i], "HDF5_", 5) != 0)
            copy[kept++] = environ[i];
    return copy;
}

/* PID 1 or a subreaper adopts orphans. If that is the application, it would become the program's
 * parent, so the middle process must stay. */
static bool adopts_orphans(void)
{
    int subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
    return subreaper || getpid() == 1;
}

static int run(struct middle *middle)
{
    sigset_t all, before;
    sigfillset(&all);
    middle->result = -1;
    middle->stay = adopts_orphans();
    /* The application's signal handlers must not run in the middle process. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = clone(run_middle, middle->stack + sizeof(middle->stack),
                      CLONE_VM | (middle->stay ? 0 : CLONE_VFORK), middle);
    int result = errno;
    if (pid > 0) {
        uint64_t start = kt_steady_clock();
        while (middle->stay && middle->result < 0 && kt_steady_clock() - start < 30 * KT_SECOND)
            sched_yield();
        result = middle->result < 0 ? ECHILD : middle->result;
        if (!middle->stay || middle->result > 0)
            waitpid(pid, NULL, __WCLONE);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

/* The program gets `channel_fd` as KT_CHANNEL_FD unless it is -1, and no other open file. */
static int spawn(char *const arguments[], int channel_fd)
{
    struct middle *middle = calloc(1, sizeof(*middle));
    if (!middle || !(middle->environment = clean_environment())) {
        free(middle);
        return ENOMEM;
    }
    middle->arguments = arguments;
    middle->channel_fd = channel_fd;
    posix_spawn_file_actions_init(&middle->actions);
    for (int fd = 0; fd < KT_CHANNEL_FD; fd++)
        posix_spawn_file_actions_addopen(&middle->actions, fd, "/dev/null", O_RDWR, 0);
    int result = run(middle);
    posix_spawn_file_actions_destroy(&middle->actions);
    free(middle->environment);
    struct middle **kept = middle->stay ? KT_PUSH(staying) : NULL;
    if (kept)
        *kept = middle;
    else if (!middle->stay)
        free(middle);
    return result;
}

int kt_spawn_unseen(char *const arguments[])
{
    return spawn(arguments, -1);
}

int kt_spawn_recorder(int channel_fd, struct kt_error *err)
{
    Dl_info self;
    char folder[PATH_MAX], path[PATH_MAX];
    if (!dladdr(&staying, &self))
        return kt_fail_unavailable(err, "libktrace.so cannot tell where it is");
    if (kt_folder_of(self.dli_fname, folder, err) < 0 ||
        kt_path(path, err, "%s/ktrace/ktrace-recorder", folder) < 0)
        return -1;
    int result = spawn((char *[]){ path, NULL }, channel_fd);
    if (result)
        return kt_fail_unavailable(err, "cannot start the recorder '%s': %s", path,
                                   strerror(result));
    if (getpid() == 1)
        kt_log("warning: the application is PID 1, so its crash would kill the recorder too; "
               "start it with 'ktrace run'");
    return 0;
}
