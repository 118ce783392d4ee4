#include "common/util/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include "common/util/paths.h"

#define LOG_LIMIT (64 * KT_MIB)
#define LEAST_ROOM (2 * KT_MIB)  /* nvcc's files for an empty source take more than this */
#define AMPLE_ROOM (64 * KT_MIB) /* and those for most sources take less than this */

static _Atomic pid_t running_program;

static int check_program(const char *path)
{
    struct stat info;
    if (stat(path, &info) < 0 || access(path, X_OK) < 0)
        return errno;
    return S_ISDIR(info.st_mode) ? EISDIR : 0;
}

int kt_find_program(const char *name, char path[PATH_MAX])
{
    struct kt_error ignored;
    const char *folders = getenv("PATH");
    if (strchr(name, '/'))
        return kt_path(path, &ignored, "%s", name) < 0 ? ENAMETOOLONG : check_program(path);
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        int length = (int)strcspn(at, ":");
        if (kt_path(path, &ignored, "%.*s%s%s", length, at, length ? "/" : "", name) == 0 &&
            !check_program(path))
            return 0;
        at += length;
        if (!*at)
            return ENOENT;
    }
}

int kt_find_nvcc(char path[PATH_MAX], struct kt_error *err)
{
    char in_toolkit[PATH_MAX];
    const char *named = getenv("NVCC"), *home = getenv("CUDA_HOME");
    if (kt_path(in_toolkit, err, "%s/bin/nvcc", home ? home : "/usr/local/cuda") < 0)
        return -1;
    if (named ? kt_find_program(named, path)
              : kt_find_program("nvcc", path) && kt_find_program(in_toolkit, path))
        return kt_fail_unavailable(
            err, "cannot find nvcc; put it on the PATH, or set NVCC or CUDA_HOME");
    return 0;
}

/* Returns the errno value that tells how a program that failed ran out of room, or 0 if it did not.
 * A compiler removes its files as it fails, so the disk may have some room again, and on a full
 * disk its message may never have reached the log. */
static int find_lack_of_room(const char *scratch, const char *log)
{
    static const struct {
        const char *message;
        int cause;
    } signs[] = { { "No space left on device", ENOSPC },
                  { "Disk quota exceeded", EDQUOT },
                  { "File size limit exceeded", EFBIG },
                  { "File too large", EFBIG } };
    struct statvfs disk;
    char *text = NULL;
    size_t size = 0;
    int cause = 0;
    if (log)
        kt_read_file(log, LOG_LIMIT, &text, &size, &(struct kt_error){ 0 });
    for (size_t i = 0; text && !cause && i < KT_COUNT(signs); i++)
        if (strstr(text, signs[i].message))
            cause = signs[i].cause;
    free(text);
    if (!cause && statvfs(scratch, &disk) == 0 && disk.f_blocks &&
        (uint64_t)disk.f_bavail * disk.f_frsize < (log && !size ? AMPLE_ROOM : LEAST_ROOM))
        cause = ENOSPC;
    return cause;
}

/* Copies the list of environment variables, with `setting` in place of TMPDIR. The caller frees
 * only the list. */
static char **environment_with_tmpdir(char *setting)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **variables = calloc(count + 2, sizeof(*variables)), **end = variables;
    if (!variables)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!kt_starts_with(environ[i], "TMPDIR="))
            *end++ = environ[i];
    *end = setting;
    return variables;
}

pid_t kt_running_program(void)
{
    return running_program;
}

struct child {
    char **argv, **variables;
    const char *folder, *log;
    sigset_t mask;
    volatile int cause; /* an errno value, once the child has failed to become the program */
};

/* Runs in the child of vfork(), on its parent's memory, where no signal handler may run. */
__attribute__((noinline, no_sanitize("address"))) static void become_program(struct child *child)
{
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &child->mask, NULL);
    int log = child->log ? open(child->log, O_WRONLY | O_CREAT | O_TRUNC, 0666) : STDERR_FILENO;
    /* ktrace's stdout holds only results, so the program's stdout joins its stderr. */
    if (log >= 0 && dup2(log, STDERR_FILENO) >= 0 && dup2(log, STDOUT_FILENO) >= 0 &&
        (log == STDERR_FILENO || log == STDOUT_FILENO || close(log) == 0) &&
        (!child->folder || chdir(child->folder) == 0))
        execvpe(child->argv[0], child->argv, child->variables);
    child->cause = errno;
}

/* posix_spawn() cannot change the folder before glibc 2.29, and fork() is slow in a large process.
 * A signal's handler must know the program once it runs, so signals wait until it is noted.
 * Returns an errno value, or 0. */
static int spawn(pid_t *pid, struct child *child)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &child->mask);
    // NOLINTBEGIN(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork): see become_program()
    pid_t started = vfork();
    if (started == 0) {
        become_program(child);
        _Exit(127); /* in a build that counts lines, _exit() would write the parent's counts */
    }
    // NOLINTEND(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
    int cause = started < 0 ? errno : child->cause;
    if (cause && started > 0)
        waitpid(started, NULL, 0);
    running_program = *pid = cause ? 0 : started;
    pthread_sigmask(SIG_SETMASK, &child->mask, NULL);
    return cause;
}

int kt_run_program(const struct kt_strlist *words, const char *folder, const char *scratch,
                   const char *log, struct kt_error *err)
{
    char absolute[PATH_MAX], tmpdir[PATH_MAX + 8];
    pid_t pid;
    int status = 0;
    snprintf(tmpdir, sizeof(tmpdir), "TMPDIR=%s",
             scratch[0] != '/' && realpath(scratch, absolute) ? absolute : scratch);
    char **argv = calloc(words->count + 1, sizeof(*argv));
    char **variables = argv ? environment_with_tmpdir(tmpdir) : NULL;
    if (!variables) {
        free(argv);
        return kt_no_memory(err);
    }
    memcpy(argv, words->items, words->count * sizeof(*argv));
    int cause = spawn(
        &pid,
        &(struct child){ .argv = argv, .variables = variables, .folder = folder, .log = log });
    free(argv);
    free(variables);
    if (!cause) {
        cause = waitpid(pid, &status, 0) == pid ? 0 : errno;
        running_program = 0;
    }
    if (cause)
        return kt_fail_unavailable(err, "cannot run '%s': %s", words->items[0], strerror(cause));
    if (status && (cause = find_lack_of_room(scratch, log)))
        return kt_fail_unavailable(err, "the compiler cannot write its files in '%s' (TMPDIR): %s",
                                   kt_path_parent(scratch).path, strerror(cause));
    return status != 0;
}

int kt_split_flags(const char *flags, struct kt_strlist *words, struct kt_error *err)
{
    wordexp_t split;
    int status = 0;
    if (wordexp(flags, &split, WRDE_NOCMD))
        return kt_fail(err,
                       "--nvcc-flags: quote them as for a shell, with no commands or redirections");
    for (size_t i = 0; status == 0 && i < split.we_wordc; i++)
        if (kt_strlist_add(words, split.we_wordv[i], SIZE_MAX) < 0)
            status = kt_no_memory(err);
    wordfree(&split);
    return status;
}

bool kt_is_cuda_source(const char *path)
{
    return kt_ends_with(path, ".cu");
}

int kt_check_for_nvcc(const char *path, struct kt_error *err)
{
    if (strpbrk(path, "$`\"\\\n"))
        return kt_fail(
            err, "nvcc cannot be given '%s', whose name holds a quote, a backslash or a $", path);
    return 0;
}

int kt_nvcc_command(const char *source, const char *options, const char *flags,
                    struct kt_strlist *words, struct kt_error *err)
{
    char nvcc[PATH_MAX];
    if (access(source, R_OK) < 0)
        return kt_fail(err, "cannot read '%s': %s", source, strerror(errno));
    if (kt_check_for_nvcc(source, err) < 0 || kt_find_nvcc(nvcc, err) < 0)
        return -1;
    if (kt_strlist_format(words, "%s", nvcc) < 0 || kt_strlist_format(words, "-lineinfo") < 0 ||
        kt_strlist_format(words, "%s%s", source[0] == '-' ? "./" : "", source) < 0)
        return kt_no_memory(err);
    if (kt_split_flags(options, words, err) < 0)
        return -1;
    return flags ? kt_split_flags(flags, words, err) : 0;
}

int kt_compile(const char *source, const char *output, const char *options, const char *scratch,
               struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    int status = kt_nvcc_command(source, options, NULL, &words, err);
    if (status == 0 && kt_strlist_format(&words, "--output-file=%s", output) < 0)
        status = kt_no_memory(err);
    if (status == 0)
        status = kt_run_program(&words, NULL, scratch, NULL, err);
    kt_strlist_free(&words);
    return status > 0 ? kt_fail(err, "'%s' does not compile", source) : status;
}

/* nvcc writes the target and the source on the first line, and then one file to a line. It puts a
 * backslash before each space in a name. */
int kt_parse_dependencies(const char *text, struct kt_strlist *files, struct kt_error *err)
{
    const char *at = strstr(text, " : ");
    for (at = at ? at + strlen(" : ") : ""; *(at += strspn(at, " \t\n"));) {
        size_t length = strcspn(at, "\n");
        int index = kt_strlist_add(files, at, length);
        if (index < 0)
            return kt_no_memory(err);
        char *name = files->items[index], *out = name;
        if (kt_ends_with(name, " \\"))
            name[length - 2] = '\0';
        for (const char *c = name; *c; c++)
            if (*c != '\\')
                *out++ = *c;
        *out = '\0';
        at += length;
    }
    return 0;
}
