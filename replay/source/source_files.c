#include "replay/source/source_files.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#define FOLDER_LIMIT 20000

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

bool kt_has_suffix_of(const char *path, const char *suffixes)
{
    char word[16];
    const char *dot = strrchr(basename(path), '.');
    return dot && snprintf(word, sizeof(word), " %s ", dot + 1) < (int)sizeof(word) &&
           strcasestr(suffixes, word);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* `subfolders` may be NULL. */
static int list_folder(const char *folder, const char *suffixes, struct kt_strlist *paths,
                       struct kt_strlist *subfolders)
{
    struct dirent **entries = NULL;
    int status = 0, count = scandir(folder, &entries, is_visible, alphasort);
    for (int i = 0; i < count; i++) {
        struct kt_pathname path = kt_path_absolute(folder, entries[i]->d_name);
        if (kt_has_suffix_of(path.path, suffixes) && kt_is_file(path.path))
            status |= kt_strlist_add(paths, path.path, PATH_MAX) < 0 ? -1 : 0;
        else if (subfolders && subfolders->count < FOLDER_LIMIT && entries[i]->d_type != DT_REG &&
                 kt_is_folder(path.path) && !kt_is_project_folder(path.path))
            status |= kt_strlist_add(subfolders, path.path, PATH_MAX) < 0 ? -1 : 0;
        free(entries[i]);
    }
    free(entries);
    return status;
}

int kt_list_sources(const char *folder, int depth, const char *suffixes, struct kt_strlist *paths)
{
    struct kt_strlist folders = { 0 };
    int status = kt_paths_add(&folders, folder);
    for (size_t next = 0; depth >= 0; depth--)
        for (size_t end = folders.count; status == 0 && next < end; next++)
            status = list_folder(folders.items[next], suffixes, paths, depth ? &folders : NULL);
    kt_strlist_free(&folders);
    return status;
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
