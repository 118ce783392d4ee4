/* Quick tests on source files and folders, which need no parser. */
#ifndef KT_SOURCE_FILES_H
#define KT_SOURCE_FILES_H

#include "common/util/paths.h"

/* Every generated project has this file. */
#define KT_PROJECT_MARKER "ktrace/project.cuh"
#define KT_SOURCE_LIMIT (256 * KT_MIB)

/* Tells whether `ktrace generate` has written a project into this folder. */
bool kt_is_project_folder(const char *folder);
/* Tells whether a source file contains this text. An unreadable file contains nothing. */
bool kt_source_mentions(const char *path, const char *text);
/* Guesses whether the file at `path` includes `file`, by searching it for that file's base name. */
bool kt_source_includes(const char *path, const char *file);

#endif
