#include "replay/source/includers.h"

#include <stdlib.h>

static int list_includes(const char *path, struct kt_strlist *names)
{
    char *text;
    size_t size;
    int status = 0;
    if (kt_read_file(path, KT_SOURCE_LIMIT, &text, &size, &(struct kt_error){ 0 }) < 0)
        return 0;
    for (const char *at = text; status == 0 && (at = strchr(at, '#'));) {
        at += 1 + strspn(at + 1, " \t");
        if (!kt_starts_with(at, "include"))
            continue;
        at += strlen("include");
        at += strspn(at, " \t");
        if ((*at == '"' || *at == '<') &&
            kt_strlist_add(names, at + 1, strcspn(at + 1, "\">\n")) < 0)
            status = -1;
    }
    free(text);
    return status;
}

/* A name that leads nowhere from the includer's folder may lead anywhere through an -I. */
static bool may_name(const char *includer, const char *name, const char *header)
{
    if (strcmp(basename(name), basename(header)) != 0)
        return false;
    struct kt_pathname beside = kt_path_absolute(kt_path_parent(includer).path, name);
    return kt_is_file(beside.path) ? kt_same_file(beside.path, header)
                                   : kt_ends_with(header, kt_path_absolute("/", name).path);
}

int kt_includers_find(const char *header, const struct kt_strlist *files,
                      struct kt_strlist *includers)
{
    struct kt_strlist *names = calloc(files->count + 1, sizeof(*names));
    int status = names ? 0 : -1;
    for (size_t i = 0; status == 0 && i < files->count; i++)
        status = list_includes(files->items[i], &names[i]);
    for (size_t next = includers->count; status == 0 && header;
         header = next < includers->count ? includers->items[next++] : NULL)
        for (size_t i = 0; i < files->count; i++)
            KT_EACH (name, names[i])
                if (may_name(files->items[i], *name, header))
                    status |= kt_paths_add(includers, files->items[i]);
    for (size_t i = 0; names && i < files->count; i++)
        kt_strlist_free(&names[i]);
    free(names);
    return status;
}
