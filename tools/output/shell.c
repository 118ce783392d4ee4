#include "tools/output/shell.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int kt_installed_path(const char *relative, char path[PATH_MAX], struct kt_error *err)
{
    char bin[PATH_MAX], root[PATH_MAX];
    if (kt_folder_of("/proc/self/exe", bin, err) < 0 || kt_folder_of(bin, root, err) < 0 ||
        kt_path(path, err, "%s/%s", root, relative) < 0)
        return -1;
    if (access(path, R_OK) < 0)
        return kt_fail_unavailable(
            err, "cannot read '%s': %s; move ktrace's bin and lib folders together", path,
            strerror(errno));
    return 0;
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
