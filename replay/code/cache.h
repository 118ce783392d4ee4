/* Files that are kept between commands, in $XDG_CACHE_HOME/ktrace or ~/.cache/ktrace. Each is named
 * by a digest of all that it was made from, and appears whole or not at all. Any of them may be
 * deleted at any time. */
#ifndef KT_CACHE_H
#define KT_CACHE_H

#include <limits.h>

#include "common/util/digest.h"
#include "common/util/error.h"

/* Returns the file's bytes with a zero after them, for the caller to free; or NULL if it is missing
 * or damaged. */
char *kt_cache_get(struct kt_digest key, const char *suffix, size_t *size);
/* Also removes the files that were used least recently, once the cache has grown too large. */
void kt_cache_put(struct kt_digest key, const char *suffix, const void *bytes, size_t size);

/* Gives the path for a launch that is cut out of a recording. Those are large, so they have a
 * folder and a limit of their own. If the file does not exist yet, this makes room for it. */
int kt_cache_find_cut(struct kt_digest key, uint64_t launch, char path[PATH_MAX], bool *exists,
                      struct kt_error *err);

#endif
