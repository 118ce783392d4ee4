/* Quick tests on source files and folders, which need no parser. */
#ifndef KT_SOURCE_FILES_H
#define KT_SOURCE_FILES_H

#include "common/util/paths.h"

/* Every generated project has this file. */
#define KT_PROJECT_MARKER "ktrace/project.cuh"
#define KT_SOURCE_LIMIT (256 * KT_MIB)
/* How many folders above a file are searched for its build, and for its headers and includers. */
#define KT_LEVELS_UP 4
#define KT_FAR_LEVELS_UP 8

/* Tells whether `ktrace generate` has written a project into this folder. */
bool kt_is_project_folder(const char *folder);
/* Tells whether a source file contains this text. An unreadable file contains nothing. */
bool kt_source_mentions(const char *path, const char *text);
/* Guesses whether the file at `path` includes `file`, by searching it for that file's base name. */
bool kt_source_includes(const char *path, const char *file);
/* Tells whether a file has one of these suffixes, each written between spaces: " cu cuh ". */
bool kt_has_suffix_of(const char *path, const char *suffixes);
/* Adds the files with such a suffix in a folder and down to `depth` levels below it, level by
 * level, from at most 20,000 folders. It skips generated projects, whose copy of a kernel may match
 * the recorded code better than the current source does. */
int kt_list_sources(const char *folder, int depth, const char *suffixes, struct kt_strlist *paths);
/* Gives the top of the Git repository that a folder is in, or an empty path. A home directory that
 * is kept in Git does not count. */
struct kt_pathname kt_repository_of(const char *folder);
/* Adds the files of this name that a build of `source` may have left, the nearest first: in the
 * folders above it, in build folders beside those, and in the working directory. */
int kt_build_files_near(const char *source, const char *name, struct kt_strlist *found);

#endif
