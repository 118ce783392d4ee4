/* Finds the chunks that a launch does not need, by poisoning them and replaying it. */
#ifndef KT_SHRINK_H
#define KT_SHRINK_H

#include "replay/worker/supervisor.h"

#define KT_SHRINK_CHUNK_LIMIT ((size_t)1 << 26) /* 16 TiB */
#define KT_SHRINK_DEPTH 64

/* A job's notes. A poisoned replay may fault, so the search goes on from them in the next worker.
 */
struct kt_shrinking {
    bool started, out_of_time, in_flight;
    struct kt_error refusal; /* why nothing is dropped, if its message is not empty */
    int32_t error;           /* the fault to keep, or 0 */
    uint64_t deadline, wait;
    size_t poison, depth;
    struct kt_shrink_range {
        size_t first, end; /* among the capture's digests */
    } stack[KT_SHRINK_DEPTH];
    size_t digest_count;
    bool dropped[]; /* for each of those */
};

/* For a struct kt_crew_job whose `opaque` points to the nanoseconds that each case may take. */
enum kt_step kt_shrink_work(void *time_limit, struct kt_bench *bench,
                            struct kt_outcome_sheet *sheet);

#endif
