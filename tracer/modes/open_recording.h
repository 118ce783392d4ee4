/* The recording that a mode has open. It takes all GPU work of one context, from the hooks of
 * launches, copies and frees. Its owner, which is --record or --checkpoint, decides when it begins
 * and ends. The gate is closed, unless a comment says otherwise. */
#ifndef KT_OPEN_RECORDING_H
#define KT_OPEN_RECORDING_H

#include "tracer/capture/recording.h"

#define KT_MEMORY_OP_REFUSAL "a recording has no operations on a stream's memory values"

/* Each function ends the recording. */
struct kt_recording_owner {
    /* Some work cannot be recorded. `why` names it, and gives the reason. */
    void (*interrupt)(const char *why);
    void (*meet_fault)(void);
    bool wants_outputs; /* for the recording */
};

/* The hooks call these three while kt_tracer.is_recording is set, from inside the open gate. */

/* Ends the recording, because `what` cannot be recorded for this reason. */
void kt_record_refuse(const char *what, const char *reason);
/* Saves the last contents of the memory in a range, which a call that waits is about to free. */
void kt_record_before_free(uint64_t address, uint64_t size);
/* Ends the recording if a call's error is a fault. The program may abort on hearing of that. */
void kt_record_check_health(void);

/* Any thread may call these at any time. They say that some work goes to the GPU unrecorded; that a
 * host function was queued, which may write what a later upload sends; and that a stream waits for
 * a value in memory, which later work may write. */
void kt_record_miss_work(void);
void kt_record_host_function(void);
void kt_record_value_wait(void);

/* These are for the owners. */

void kt_record_begin(struct kt_context *context, const struct kt_recording_owner *owner);
/* Has the next copy or memset begin a recording, unless a launch has. NULL takes that back. */
void kt_record_expect(const struct kt_recording_owner *owner);
bool kt_record_is_open(void);
/* Returns how many launches, copies and memsets it holds. */
uint64_t kt_record_size(void);
bool kt_record_is_nearly_full(void);
uint64_t kt_record_last_launch(void);
/* Returns why no recording can hold the launch, or NULL. */
const char *kt_record_refusal_of(const struct kt_launch *launch);
/* Adds the session's launch, or else interrupts the recording. A launch that is not `wanted` is no
 * reason to publish the recording if the program dies. */
bool kt_record_add_launch(struct kt_capture_session *session, bool is_wanted);
/* Does what kt_record_refuse() does, for a launch. */
void kt_record_stop_at(const struct kt_launch *launch, const char *reason);
/* Serves as a mode's after_launch(). */
int kt_record_after_launch(struct kt_capture_session *session, struct kt_error *err);
/* Waits for the recording's work, and sets the outcome in `ending`, which is all zeros. It fails if
 * that work has neither finished nor faulted. It then saves the outputs, if they are wanted. */
int kt_record_await(struct kt_capture *ending, struct kt_error *err);
/* Does what kt_recording_review_files() does, once that work has finished. */
void kt_record_review_files(void);
/* Publishes the recording as it stands, with the outcome and the gaps of `ending`. */
void kt_record_publish(struct kt_capture *ending);
/* Ends the recording. What was published stays, and gets the gaps of `ending` if that is given. */
void kt_record_end(const struct kt_capture *ending);

/* These are for record_transfers.c. */

/* These carry out kt_record_expect(). */
bool kt_record_is_expected(void);
void kt_record_begin_expected(struct kt_context *context);
/* Returns the latest recording, or NULL before the first. `generation` tells it from others. */
struct kt_recording *kt_record_latest(unsigned *generation);
/* Returns whether a host function may have been queued and not have run before it began. */
bool kt_record_has_host_function(void);
/* Returns whether the session's work is in the recording's context, and notes a gap if not. */
bool kt_record_takes(const struct kt_capture_session *session);
/* Does what kt_record_refuse() does. */
void kt_record_stop(const char *what, const char *reason);
/* Takes the driver's error for an operation. It ends the recording if that is a fault. */
void kt_record_failure(uint64_t number, CUresult error);

#endif
