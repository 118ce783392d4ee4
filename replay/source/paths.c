#include "replay/source/paths.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct kt_place kt_place_of(const char *base, const char *path)
{
    struct kt_place out = { "" };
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
    return end > out.path ? out : (struct kt_place){ "/" };
}

struct kt_place kt_place_above(const char *path)
{
    return kt_place_of(path, "..");
}

bool kt_place_is_under(const char *path, const char *folder)
{
    return kt_starts_with(path, folder) &&
           (strcmp(folder, "/") == 0 || !path[strlen(folder)] || path[strlen(folder)] == '/');
}

struct kt_place kt_place_from(const char *folder, const char *path)
{
    struct kt_place shared = kt_place_of(NULL, folder), way = { "." };
    size_t length = 1;
    for (; !kt_place_is_under(path, shared.path) && length + 4 < sizeof(way.path);
         shared = kt_place_above(shared.path))
        length = (size_t)(stpcpy(way.path + length, "/..") - way.path);
    snprintf(way.path + length, sizeof(way.path) - length, "%s",
             path + (strcmp(shared.path, "/") ? strlen(shared.path) : 0));
    return way;
}

bool kt_place_is_project(const char *folder)
{
    char path[PATH_MAX];
    return kt_path(path, &(struct kt_error){ 0 }, "%s/ktrace/project.cuh", folder) == 0 &&
           kt_is_file(path);
}

bool kt_places_agree(const char *a, const char *b)
{
    struct stat left, right;
    return !strcmp(a, b) || (stat(a, &left) == 0 && stat(b, &right) == 0 &&
                             left.st_dev == right.st_dev && left.st_ino == right.st_ino);
}

int kt_places_add(struct kt_strlist *places, const char *path)
{
    return kt_strlist_contains(places, path) || kt_strlist_add(places, path, PATH_MAX) >= 0 ? 0
                                                                                            : -1;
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

int kt_places_find(struct kt_strlist *places, const char *folder, const char *pattern,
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
            status = kt_places_add(places, kt_place_of(NULL, found.gl_pathv[i]).path);
    globfree(&found);
    free(whole);
    return status;
}

bool kt_source_mentions(const char *path, const char *text)
{
    char *bytes;
    size_t size;
    bool found = kt_read_file(path, KT_SOURCE_LIMIT, &bytes, &size, &(struct kt_error){ 0 }) == 0 &&
                 memmem(bytes, size, text, strlen(text));
    free(bytes);
    return found;
}

bool kt_source_includes(const char *path, const char *file)
{
    char text[NAME_MAX + 2];
    /* The names of .cu files are common in comments, so there the quote has to follow. */
    snprintf(text, sizeof(text), kt_ends_with(file, ".cu") ? "%s\"" : "%s", basename(file));
    return kt_source_mentions(path, text);
}
