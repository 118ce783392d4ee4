/* Parses the manifests of a run's cases in several processes at once, before any is replayed. The
 * supervisor and its workers then need no HDF5 for them. A case that has no result, for whatever
 * reason, is simply opened from its file, which reports what is wrong with it. */
#ifndef KT_READ_AHEAD_H
#define KT_READ_AHEAD_H

#include <stdio.h>

#include "common/read/cases.h"

/* Returns a temporary file of the results, which the caller closes; or NULL if there are too few
 * cases to gain anything. It forks, so no other thread may be using HDF5. */
FILE *kt_read_ahead(const struct kt_group *group, const size_t *cases, size_t count);
/* Gives the size 0 if the case has no result. `results` may be NULL. */
void kt_read_ahead_get(FILE *results, size_t index, struct kt_parsed_manifest *parsed);

#endif
