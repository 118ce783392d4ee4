/* Path arithmetic on text alone. Symbolic links are not resolved, so a path stays as a compiler or
 * its debug information spelled it. */
#ifndef KT_PATHS_H
#define KT_PATHS_H

#include "common/util/files.h"
#include "common/util/strlist.h"

struct kt_pathname {
    char path[PATH_MAX]; /* empty if the result would be too long */
};

/* Makes `path` absolute and removes "." and "..". A relative path starts in `base`, or in the
 * working directory if `base` is NULL. */
struct kt_pathname kt_path_absolute(const char *base, const char *path);
/* Gives the folder that holds `path`. The parent of "/" is "/". */
struct kt_pathname kt_path_parent(const char *path);
/* Gives the relative path from `folder` to `path`. Both must come from kt_path_absolute(). */
struct kt_pathname kt_path_relative(const char *folder, const char *path);
bool kt_path_is_under(const char *path, const char *folder);
/* Tells whether two paths lead to the same file or folder, following any links. */
bool kt_same_file(const char *a, const char *b);
/* Adds a path to the list unless it is there already. Returns 0, or -1 when memory runs out. */
int kt_paths_add(struct kt_strlist *paths, const char *path);
/* Adds the regular files that match FOLDER/PATTERN/NAME. Only PATTERN may hold wildcards; those in
 * the other two are escaped. */
int kt_paths_glob(struct kt_strlist *paths, const char *folder, const char *pattern,
                  const char *name);

#endif
