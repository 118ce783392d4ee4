/* Finds the chunks that a launch does not need, by poisoning them and replaying it. The search runs
 * in the supervisor, because a poisoned replay may fault and so end its worker. */
#ifndef KT_SHRINK_H
#define KT_SHRINK_H

#include "replay/worker/supervisor.h"

struct kt_shrink_result {
    struct kt_error refusal; /* why nothing can be dropped, if its message is not empty */
    bool out_of_time;
    bool *dropped; /* for each of the capture's digests; the caller frees it */
    size_t digest_count;
};

/* `time_limit` is in nanoseconds. Fails only when no worker can be had. */
int kt_shrink(struct kt_supervisor *supervisor, const struct kt_group *group, size_t index,
              uint64_t time_limit, struct kt_shrink_result *result, struct kt_error *err);

#endif
