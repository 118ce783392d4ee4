/* What can be worked out from a recording without a GPU: when each of its buffers lived, and where
 * its launches are. Operations and buffers are named by their indexes. */
#ifndef KT_READ_RECORDING_H
#define KT_READ_RECORDING_H

#include "common/format/capture.h"

#define KT_NEVER SIZE_MAX

/* Each member is an operation, or KT_NEVER. */
struct kt_buffer_life {
    size_t first; /* touches it first */
    size_t freed;
    size_t replaced; /* first touches a later buffer at some of its addresses */
    bool is_late;    /* it replaces an earlier buffer, so its bytes cannot be there at the start */
};

struct kt_recording_index {
    const struct kt_capture *capture;
    struct kt_buffer_life *lives; /* for each buffer */
};

/* The capture must outlive the index. End it with kt_recording_index_free(), also after a failure.
 */
int kt_recording_index_make(struct kt_recording_index *index, const struct kt_capture *capture,
                            struct kt_error *err);
void kt_recording_index_free(struct kt_recording_index *index);

/* Returns whether a buffer has been touched by then, and is neither freed nor replaced. */
bool kt_recording_is_live(const struct kt_recording_index *index, size_t buffer, size_t operation);
/* Returns the buffer that holds an address during an operation, even if it is freed; or -1. */
ptrdiff_t kt_recording_buffer_at(const struct kt_recording_index *index, size_t operation,
                                 uint64_t address);
/* Returns the operation that is the launch with this id, or KT_NEVER. */
size_t kt_recording_find_launch(const struct kt_capture *capture, uint64_t id);
/* Returns whether a replay runs an operation. */
bool kt_operation_is_work(const struct kt_operation_row *row);

/* Fills an empty capture with one launch's description, and with no memory. The caller clears it,
 * also after a failure. */
int kt_recording_describe_launch(const struct kt_capture *recording, size_t operation,
                                 struct kt_capture *launch, struct kt_error *err);

#endif
