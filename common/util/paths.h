/* Paths in a source tree, as compilers spell them: links are not resolved. */
#ifndef KT_PATHS_H
#define KT_PATHS_H

#include "common/util/files.h"
#include "common/util/strlist.h"

struct kt_pathname {
    char path[PATH_MAX]; /* empty when it would be too long */
};

/* Absolute, and with no "." or "..". A relative path starts in `base`, or for NULL here. */
struct kt_pathname kt_path_absolute(const char *base, const char *path);
/* "/" is its own. */
struct kt_pathname kt_path_parent(const char *path);
/* The way from a folder to a path; both are as kt_path_absolute() gives them. */
struct kt_pathname kt_path_relative(const char *folder, const char *path);
bool kt_path_is_under(const char *path, const char *folder);
/* Whether two paths lead to one file or folder, by whatever links. */
bool kt_same_file(const char *a, const char *b);
/* Adds a path unless it is there already. Returns 0, or -1 when memory runs out. */
int kt_paths_add(struct kt_strlist *paths, const char *path);
/* Adds what matches FOLDER/PATTERN/NAME, where only the pattern has wildcards. */
int kt_paths_glob(struct kt_strlist *paths, const char *folder, const char *pattern,
                  const char *name);

#endif
