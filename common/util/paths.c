#include "common/util/paths.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct kt_pathname kt_path_absolute(const char *base, const char *path)
{
    struct kt_pathname out = { "" };
    char here[PATH_MAX], joined[PATH_MAX], *rest = joined, *end = out.path;
    if (path[0] != '/' && (!base || base[0] != '/') && !getcwd(here, sizeof(here)))
        return out;
    if (kt_path(joined, &(struct kt_error){ 0 }, "%s/%s/%s",
                path[0] == '/' || (base && base[0] == '/') ? "" : here,
                path[0] == '/' || !base ? "" : base, path) < 0)
        return out;
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") == 0 && end > out.path)
            *(end = strrchr(out.path, '/')) = '\0';
        else if (*part && strcmp(part, ".") != 0 && strcmp(part, "..") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
    }
    return end > out.path ? out : (struct kt_pathname){ "/" };
}

struct kt_pathname kt_path_parent(const char *path)
{
    return kt_path_absolute(path, "..");
}

bool kt_path_is_under(const char *path, const char *folder)
{
    return kt_starts_with(path, folder) &&
           (strcmp(folder, "/") == 0 || !path[strlen(folder)] || path[strlen(folder)] == '/');
}

struct kt_pathname kt_path_relative(const char *folder, const char *path)
{
    struct kt_pathname shared = kt_path_absolute(NULL, folder), relative = { "." };
    size_t length = 1;
    for (; !kt_path_is_under(path, shared.path) && length + 4 < sizeof(relative.path);
         shared = kt_path_parent(shared.path))
        length = (size_t)(stpcpy(relative.path + length, "/..") - relative.path);
    snprintf(relative.path + length, sizeof(relative.path) - length, "%s",
             path + (strcmp(shared.path, "/") ? strlen(shared.path) : 0));
    return relative;
}

bool kt_same_file(const char *a, const char *b)
{
    struct stat left, right;
    return !strcmp(a, b) || (stat(a, &left) == 0 && stat(b, &right) == 0 &&
                             left.st_dev == right.st_dev && left.st_ino == right.st_ino);
}

int kt_paths_add(struct kt_strlist *paths, const char *path)
{
    return kt_strlist_contains(paths, path) || kt_strlist_add(paths, path, PATH_MAX) >= 0 ? 0 : -1;
}

static char *put_escaped(char *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("*?[\\", *text))
            *out++ = '\\';
        *out++ = *text;
    }
    return out;
}

int kt_paths_glob(struct kt_strlist *paths, const char *folder, const char *pattern,
                  const char *name)
{
    char *whole = calloc(2 * (strlen(folder) + strlen(name)) + strlen(pattern) + 2, 1);
    glob_t found = { 0 };
    int status = whole ? 0 : -1;
    if (whole) {
        put_escaped(stpcpy(stpcpy(put_escaped(whole, folder), "/"), pattern), name);
        glob(whole, 0, NULL, &found);
    }
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++)
        if (kt_is_file(found.gl_pathv[i]))
            status = kt_paths_add(paths, kt_path_absolute(NULL, found.gl_pathv[i]).path);
    globfree(&found);
    free(whole);
    return status;
}
