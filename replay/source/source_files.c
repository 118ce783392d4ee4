#include "replay/source/source_files.h"

#include <stdlib.h>

bool kt_is_project_folder(const char *folder)
{
    char path[PATH_MAX];
    return kt_path(path, &(struct kt_error){ 0 }, "%s/" KT_PROJECT_MARKER, folder) == 0 &&
           kt_is_file(path);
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
    /* Comments often mention .cu files, so such a name counts only if a closing quote follows
     * it. */
    snprintf(text, sizeof(text), kt_ends_with(file, ".cu") ? "%s\"" : "%s", basename(file));
    return kt_source_mentions(path, text);
}
