#include "common/programs.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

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
        return kt_cannot(err, "cannot find nvcc; put it on the PATH, or set NVCC or CUDA_HOME");
    return 0;
}

bool kt_is_cuda_source(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, ".cu") == 0;
}

static int run_to_end(char **words, int *status)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO,
                                     STDOUT_FILENO); /* ours holds results */
    int cause = posix_spawn(&pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause || waitpid(pid, status, 0) == pid ? cause : errno;
}

int kt_compile(const char *source, const char *output, const char *options, const char *flags,
               struct kt_error *err)
{
    char nvcc[PATH_MAX], input[PATH_MAX],
        *fixed[] = { nvcc, "-lineinfo", "-o", (char *)output, input };
    wordexp_t words = { .we_offs = KT_COUNT(fixed) };
    int status = 0;
    if (access(source, R_OK) < 0)
        return kt_fail(err, "cannot read '%s': %s", source, strerror(errno));
    /* nvcc hands its files' names to a shell, inside double quotes. */
    if (strpbrk(source, "$`\"\\"))
        return kt_fail(
            err, "nvcc cannot be given '%s', whose name holds a quote, a backslash or a $", source);
    if (kt_find_nvcc(nvcc, err) < 0 ||
        kt_path(input, err, "%s%s", source[0] == '-' ? "./" : "", source) < 0)
        return -1;
    if (wordexp(options, &words, WRDE_DOOFFS | WRDE_NOCMD))
        return kt_no_memory(err);
    if (flags && wordexp(flags, &words, WRDE_DOOFFS | WRDE_NOCMD | WRDE_APPEND)) {
        wordfree(&words);
        return kt_fail(err,
                       "--nvcc-flags: quote them as for a shell, with no commands or redirections");
    }
    memcpy(words.we_wordv, fixed, sizeof(fixed));
    int cause = run_to_end(words.we_wordv, &status);
    memset(words.we_wordv, 0, sizeof(fixed));
    wordfree(&words);
    if (cause)
        return kt_cannot(err, "cannot run '%s': %s", nvcc, strerror(cause));
    return status ? kt_fail(err, "'%s' does not compile", source) : 0;
}
