#include "replay/source/source_files.h"

#include <stdlib.h>
#include <unistd.h>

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

struct kt_pathname kt_repository_of(const char *folder)
{
    const char *home = getenv("HOME");
    for (struct kt_pathname at = kt_path_absolute(NULL, folder);
         strlen(at.path) > 1 && !(home && kt_same_file(at.path, home));
         at = kt_path_parent(at.path))
        if (access(kt_path_absolute(at.path, ".git").path, F_OK) == 0)
            return at;
    return (struct kt_pathname){ "" };
}

int kt_build_files_near(const char *source, const char *name, struct kt_strlist *found)
{
    struct kt_pathname folder = kt_path_parent(source), top = kt_repository_of(folder.path);
    int status = 0;
    for (int up = 0; strlen(folder.path) > 1 &&
                     (up <= KT_LEVELS_UP || (*top.path && kt_path_is_under(folder.path, top.path)));
         up++, folder = kt_path_parent(folder.path))
        status |= kt_paths_glob(found, folder.path, "", name) |
                  kt_paths_glob(found, folder.path, "*/", name) |
                  kt_paths_glob(found, folder.path, "*build*/*/", name);
    return status | kt_paths_glob(found, ".", "", name) | kt_paths_glob(found, ".", "*/", name);
}
