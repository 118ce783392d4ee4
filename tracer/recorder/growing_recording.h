/* The recording that the tracer is sending, one operation at a time. The recorder holds all of its
 * description, so that it can publish what there is if the application dies. Only the thread that
 * reads the ring calls these functions. */
#ifndef KT_GROWING_RECORDING_H
#define KT_GROWING_RECORDING_H

#include "common/format/capture.h"
#include "common/format/records.h"

/* Takes over a description of the recording as it stands. `is_whole` is false if memory ran out. */
typedef void kt_recording_publisher(struct kt_capture *recording, bool is_whole);

/* Takes one of the records from KT_RECORD_OPERATION to KT_RECORD_RECORDING, and the tables that
 * came before it. `tables` is NULL if they were lost. */
void kt_growing_recording_add(const struct kt_record *record, const struct kt_capture *tables,
                              kt_recording_publisher *publish);
bool kt_growing_recording_is_open(void);
/* These two add to a recording that is open. The first takes an operation that is no work. */
void kt_growing_recording_add_event(struct kt_operation_row row);
void kt_growing_recording_add_lifetime(const struct kt_lifetime_record *record);
void kt_growing_recording_add_stream(const struct kt_stream_record *record);
/* Has `observer` called whenever a recording has opened, before its first operation is added. */
void kt_growing_recording_on_begin(void (*observer)(void));
/* Replaces the tensors of a launch, if the recording has that. */
void kt_growing_recording_set_tensors(uint64_t launch, const void *tensors, size_t count);
/* Publishes what has not been published but should be, and forgets the recording. */
void kt_growing_recording_finish(kt_recording_publisher *publish);

#endif
