/* The application's CUDA events, each with its latest record. A wait or a query names that record
 * in its row, because a handle alone would mislead: it may have been reused, or recorded again by a
 * graph. Any thread may call these functions, also under the link's lock. */
#ifndef KT_EVENTS_H
#define KT_EVENTS_H

#include "tracer/core/hooks.h"

/* `record` is the row of the call that recorded the event. */
void kt_events_record(CUevent event, const struct kt_call *record);
/* Call this when an event is destroyed, or is recorded in a way that makes no row. */
void kt_events_forget(CUevent event);
/* Returns the correlation id of the event's latest record, or 0 if that is unknown or had not
 * returned by the time `before`. */
uint32_t kt_events_latest_record(CUevent event, uint64_t before);

/* These take the answer to a query, and return whether it is news. It is unless the same answer has
 * come since the event's latest record, or for a stream since the launch `after_launch`. */
bool kt_events_note_answer(CUevent event, CUresult answer);
bool kt_events_note_stream_answer(uint32_t stream, uint64_t after_launch, CUresult answer);

/* Forgets an event that is being recorded with no row, and tells a recording so. */
void kt_events_record_unseen(CUevent event);

#endif
