#include "tools/shell.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int kt_installed_path(const char *relative, char path[PATH_MAX], struct kt_error *err)
{
    char bin[PATH_MAX], root[PATH_MAX];
    if (kt_folder_of("/proc/self/exe", bin, err) < 0 || kt_folder_of(bin, root, err) < 0 ||
        kt_path(path, err, "%s/%s", root, relative) < 0)
        return -1;
    if (access(path, R_OK) < 0)
        return kt_cannot(err, "cannot read '%s': %s; move ktrace's bin and lib folders together",
                         path, strerror(errno));
    return 0;
}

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

struct kt_shell_word kt_shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+=@";
    struct kt_shell_word word;
    const char *quote = *text && !text[strspn(text, plain)] ? "" : "'";
    char *end = stpcpy(word.text, quote);
    for (size_t i = 0; text[i] && i < PATH_MAX; i++) {
        if (text[i] == '\'')
            end = stpcpy(end, "'\\'");
        *end++ = text[i];
    }
    stpcpy(end, quote);
    return word;
}
