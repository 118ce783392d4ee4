/* --record: one recording of all GPU work from the first selected launch to the last.
 *
 * Whether a selected launch is the last is often not known. The recording is then published when
 * the next launch is not selected, goes on unpublished, and is published again if another is. It
 * ends before any work that it cannot hold, so that what it has can always be replayed. */
#ifndef KT_RECORD_H
#define KT_RECORD_H

#include "tracer/capture/recording.h"
#include "tracer/modes/mode.h"

#define KT_MEMORY_OP_REFUSAL "a recording has no operations on a stream's memory values"

extern const struct kt_mode kt_record_mode;

/* These enclose a block that is recorded. The caller has closed the gate. */
void kt_record_begin_block(void);
void kt_record_end_block(void);

/* Call the next two only while kt_tracer.is_recording is set, and from inside the open gate. */

/* Ends the recording, because `what` cannot be recorded for this reason. */
void kt_record_refuse(const char *what, const char *reason);
/* Saves the last contents of the memory in a range, which a call that waits is about to free. */
void kt_record_before_free(uint64_t address, uint64_t size);
/* Says that some work goes to the GPU unrecorded. Any thread may call this at any time. */
void kt_record_miss_work(void);

/* The rest is for record_transfers.c, which calls it with the gate closed. */

/* Returns the latest recording, or NULL before the first. `generation` tells it from others. */
struct kt_recording *kt_record_latest(unsigned *generation, bool *is_open);
/* Returns whether the session's work is in the recording's context, and notes a gap if not. */
bool kt_record_takes(const struct kt_capture_session *session);
/* Does what kt_record_refuse() does. */
void kt_record_stop(const char *what, const char *reason);
/* Takes the driver's error for an operation. It ends the recording if that is a fault. */
void kt_record_failure(uint64_t number, CUresult error);

#endif
