/* Quick tests on source files and folders, which need no parser. */
#ifndef KT_SOURCE_FILES_H
#define KT_SOURCE_FILES_H

#include "common/util/paths.h"

#define KT_SOURCE_LIMIT (256 * KT_MIB)

/* Whether `generate` has written a project into a folder. */
bool kt_is_project_folder(const char *folder);
/* Whether a source file holds a text. */
bool kt_source_mentions(const char *path, const char *text);
/* A guess, from the file's bare name. */
bool kt_source_includes(const char *path, const char *file);

#endif
