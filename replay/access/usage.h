/* What the launch of a capture reads and writes, for `show` and for `pack --shrink`. */
#ifndef KT_USAGE_H
#define KT_USAGE_H

#include "common/format/capture.h"
#include "replay/access/byte_set.h"
#include "replay/engine/session.h"

/* All zeros is empty. Addresses are those of the replay. */
struct kt_usage {
    struct kt_byte_set read, written;
    /* Of those, the bytes that the launch may or may not have touched. */
    struct kt_byte_set bounded;
};

/* Of one tensor or buffer, in bytes. */
struct kt_usage_row {
    uint64_t size, read, written;
    bool is_bounded; /* the counts are the most that they can be */
};

/* Runs the mounted launch once. It fails if the launch faults, or has accesses that cannot be seen.
 * Free the usage, also after a failure. */
int kt_usage_observe(struct kt_session *session, const struct kt_capture *capture, uint64_t timeout,
                     struct kt_usage *usage, struct kt_error *err);
/* Takes the framework's word instead: the launch writes its outputs, and reads its other tensors.
 */
int kt_usage_of_tensors(const struct kt_replay *replay, struct kt_usage *usage,
                        struct kt_error *err);
/* Adds the bytes that the launch writes and never reads to a footprint. */
void kt_usage_list_only_written(const struct kt_usage *usage, struct kt_footprint *footprint);
/* Gives a row for each tensor, and then one for each buffer. The caller frees *rows. */
int kt_usage_count(const struct kt_usage *usage, const struct kt_session *session,
                   const struct kt_capture *capture, struct kt_usage_row **rows,
                   struct kt_error *err);
void kt_usage_free(struct kt_usage *usage);

#endif
