/* Has a worker check a recording or a capture. */
#ifndef KT_CHECK_TARGET_H
#define KT_CHECK_TARGET_H

#include "replay/worker/recorded_target.h"

/* Checks the one case that a target names, and writes the result to the file `path`. For RUN:ID in
 * a recording it checks that recording, and keeps the findings that are about the launch. The
 * query's focus is ignored. */
int kt_check_target(const char *target, struct kt_check_query query, const char *path,
                    struct kt_error *err);
/* Does the same, and fills an empty result instead. The caller clears it, also after a failure. */
int kt_check_target_read(const char *target, struct kt_check_query query,
                         struct kt_check_result *result, struct kt_error *err);
/* Replays a target that is one launch, to learn what it reads and writes. */
int kt_target_usage(const char *target, struct kt_usage_rows *rows, struct kt_error *err);

#endif
