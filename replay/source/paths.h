/* Paths in a source tree, as compilers spell them: links are not resolved. */
#ifndef KT_PATHS_H
#define KT_PATHS_H

#include "common/util/files.h"
#include "common/util/strlist.h"

#define KT_SOURCE_LIMIT (256 * KT_MIB)

struct kt_place {
    char path[PATH_MAX]; /* empty when it would be too long */
};

/* Absolute, and with no "." or "..". A relative path starts in `base`, or for NULL here. */
struct kt_place kt_place_of(const char *base, const char *path);
/* "/" is its own. */
struct kt_place kt_place_above(const char *path);
/* The way from a folder to a path; both are as kt_place_of() gives them. */
struct kt_place kt_place_from(const char *folder, const char *path);
bool kt_place_is_under(const char *path, const char *folder);
/* Whether `generate` has written a project into a folder. */
bool kt_place_is_project(const char *folder);
/* Whether two paths lead to one file or folder, by whatever links. */
bool kt_places_agree(const char *a, const char *b);
/* Adds a path unless it is there already. Returns 0, or -1 when memory runs out. */
int kt_places_add(struct kt_strlist *places, const char *path);
/* Adds what matches FOLDER/PATTERN/NAME, where only the pattern has wildcards. */
int kt_places_find(struct kt_strlist *places, const char *folder, const char *pattern,
                   const char *name);
/* Whether a source file holds a text. */
bool kt_source_mentions(const char *path, const char *text);
/* A guess, from the file's bare name. */
bool kt_source_includes(const char *path, const char *file);

#endif
