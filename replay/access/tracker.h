/* Learns exactly which bytes a launch reads and writes, by having the Compute Sanitizer API patch
 * the loaded code. kt_sanitizer_start() must have come before the session's context.
 *
 * While the code is patched, a launch is either watched or aimed at:
 *
 *   watch -> the caller launches -> end_watch -> collect
 *   aim -> the caller launches and waits -> culprits
 *
 * A patched kernel that is neither watched nor aimed at only runs more slowly. */
#ifndef KT_TRACKER_H
#define KT_TRACKER_H

#include "common/format/capture.h"
#include "replay/access/footprint.h"
#include "replay/access/instructions.h"
#include "replay/engine/session_state.h"

#define KT_TRACKER_DEPTH 16

struct kt_tracker;

/* What is known of a watched launch, beside its footprint. */
struct kt_observed_launch {
    const struct kt_instructions *code;
    const char *unseen; /* why the footprint may lack accesses, or NULL */
};

/* The session has the capture mounted, and its recorded code is loaded here. Close *out, also after
 * a failure. */
int kt_tracker_open(struct kt_session *session, const struct kt_capture *capture,
                    struct kt_tracker **out, struct kt_error *err);
void kt_tracker_close(struct kt_tracker *tracker); /* NULL is accepted */
int kt_tracker_patch(struct kt_tracker *tracker, bool is_patched, struct kt_error *err);
/* The sorted ranges of the replay's allocations, in whole granules. */
const struct kt_spans *kt_tracker_memory(const struct kt_tracker *tracker);

/* These come before and after the launch that is this operation. */
int kt_tracker_watch(struct kt_tracker *tracker, size_t operation, struct kt_error *err);
int kt_tracker_end_watch(struct kt_tracker *tracker, size_t operation, struct kt_error *err);
/* No further launch may be watched while KT_TRACKER_DEPTH of them are yet to be collected. */
bool kt_tracker_is_full(const struct kt_tracker *tracker);
/* Waits for the oldest of those, which is this operation. A fault or a hang of any of them is a
 * failure, and loses the session. */
int kt_tracker_collect(struct kt_tracker *tracker, size_t operation, uint64_t timeout,
                       struct kt_footprint *footprint, struct kt_observed_launch *observed,
                       struct kt_error *err);
/* If the launch faulted, gives its accesses outside the replay's memory instead. */
const struct kt_stray_access *kt_tracker_strays(const struct kt_tracker *tracker, size_t *count);

/* These do the same to find who makes some accesses, of which there are at most KT_TARGET_LIMIT. */
int kt_tracker_aim(struct kt_tracker *tracker, size_t operation,
                   const struct kt_access_target *targets, size_t count, struct kt_error *err);
int kt_tracker_culprits(struct kt_tracker *tracker, size_t operation,
                        struct kt_access_target *targets, size_t count, struct kt_error *err);

struct kt_culprit {
    uint32_t block[3], thread[3];
    uint32_t line; /* 0 if the code has no line information */
    char file[1024];
};
struct kt_culprit kt_tracker_name_culprit(const struct kt_tracker *tracker, size_t operation,
                                          uint64_t culprit);

#endif
