/* Sends a recording to the recorder, one operation at a time. Each allocation and cubin is saved
 * when an operation first touches it. No recorded work can have changed it before that, so reading
 * it needs no wait for the GPU.
 *
 * An operation is described in a session's capture, and the recorder joins those descriptions. The
 * gate is closed, and the recording's context is current. */
#ifndef KT_RECORDING_H
#define KT_RECORDING_H

#include "common/util/map.h"
#include "tracer/capture/capture_session.h"

/* Of launches, copies and memsets. It leaves room for the events, which the recorder adds. */
#define KT_RECORDED_WORK_LIMIT (KT_OPERATION_LIMIT / 2)
/* Of the launches' arguments together. Readers refuse a table of 2 GiB. */
#define KT_RECORDED_ARGUMENT_LIMIT (1900 * KT_MIB)

/* All zeros is a recording that has not begun. Modules must stay pinned while it lasts. */
struct kt_recording {
    struct kt_context *context;
    uint64_t operations, argument_bytes;
    bool wants_outputs; /* so it is worth a wait to see what is freed, or copied to the host */

    /* The rest is private to recording.c. */
    KT_ARRAY(struct kt_recorded_buffer) buffers;
    struct kt_map saved;   /* the set of saved allocations, by serial and address */
    struct kt_map cubins;  /* by a module: the index of its blob, plus 1 */
    struct kt_map kernels; /* the set of described kernels, by index and module */
    uint32_t blobs;
    uint64_t first_serial;           /* of the allocations that were made after it began */
    struct kt_map skipped_downloads; /* the allocations that they go to, keyed as `saved` is */
};

/* These add the session's launch, and a copy or a memset, and give the operation's number. After a
 * failure the recording can take no more operations. */
int kt_recording_add_launch(struct kt_recording *recording, struct kt_capture_session *session,
                            bool is_wanted, uint64_t *number, struct kt_error *err);
int kt_recording_add_transfer(struct kt_recording *recording, struct kt_capture_session *session,
                              const struct kt_operation_row *row, uint64_t *number,
                              struct kt_error *err);
/* Adds the bytes of an upload or a download, which must now be in the host's memory. With
 * `follows_pointers`, it also saves the memory that they point to. */
int kt_recording_add_host_bytes(struct kt_recording *recording, struct kt_capture_session *session,
                                const struct kt_operation_row *row, uint64_t number,
                                bool follows_pointers, struct kt_error *err);
/* Notes that a download to this address of the host is not waited for. Returns false if it cannot.
 */
bool kt_recording_skip_download(struct kt_recording *recording, uint64_t address);
/* Returns whether this thread has just skipped a download to the same allocation, which no kernel
 * has reached. A replay would gain nothing from another. The gate may be open. */
bool kt_recording_needs_no_copy_to(uint64_t address);
/* Returns whether such a download, or a kernel, may yet write to the allocation at an address. */
bool kt_recording_may_write(const struct kt_recording *recording, uint64_t address);
/* Tells the user, once for each purpose, that the recording holds the application back. */
void kt_recording_note_wait(const char *purpose);
/* Says that the driver refused an operation. */
void kt_recording_reject(uint64_t number, CUresult status);

/* Returns whether a buffer starts in a range of addresses, and is not known to be freed. */
bool kt_recording_has_buffer_in(const struct kt_recording *recording, uint64_t address,
                                uint64_t size);
/* Saves what those buffers hold, for good, because they are about to be freed. The caller has
 * waited for the GPU, and the session's capture is empty. */
int kt_recording_save_freed(struct kt_recording *recording, struct kt_capture_session *session,
                            uint64_t address, uint64_t size, struct kt_error *err);
/* Does the same for all live buffers, which holds until the next operation. */
int kt_recording_save_outputs(struct kt_recording *recording, struct kt_capture_session *session,
                              struct kt_error *err);
/* Marks as outdated the chunk files that it has used, and whose memory has mostly changed since.
 * The caller has waited for the GPU, and the session's capture is empty. */
void kt_recording_review_files(struct kt_recording *recording, struct kt_capture_session *session);

void kt_recording_clear(struct kt_recording *recording);

#endif
