/* Finds the files that include a header, directly or through other headers. It reads #include lines
 * without a preprocessor, so the results are only candidates. */
#ifndef KT_INCLUDERS_H
#define KT_INCLUDERS_H

#include "replay/source/source_files.h"

/* Adds those of `files` that include `header`, directly or through others of them, the more direct
 * first. Returns 0, or -1 when memory runs out. */
int kt_includers_find(const char *header, const struct kt_strlist *files,
                      struct kt_strlist *includers);

#endif
