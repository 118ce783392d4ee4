/* Makes the rows that every traced driver call shares: its thread, stream, device, times and stack.
 * Hooks call these functions on the application's thread. */
#ifndef KT_CALLS_H
#define KT_CALLS_H

#include "tracer/core/hooks.h"

/* Fills in call->row for work on `stream`. Returns false when the stream is capturing a graph,
 * because the call then only adds a node and does no work. */
bool kt_call_begin_work(struct kt_api_call *call, CUstream stream);
/* Fills in call->row for a call that has no stream. */
void kt_call_begin_row(struct kt_api_call *call);
/* Tells the recorder the call's name, once. Call it under the link's lock, before the call's first
 * row. */
void kt_call_announce(struct kt_api_call *call);
/* Completes an event from call->row, and sends it. The caller holds the link's lock. */
void kt_call_put_event(struct kt_api_call *call, struct kt_event_row *event);
/* Does the same, and takes the lock to do so. */
void kt_call_send_event(struct kt_api_call *call, struct kt_event_row *event);
/* Sends the one row of a call at its exit, with its result. That saves the record of its return,
 * but a call that never returns is then not in the trace. */
void kt_call_send_event_at_exit(struct kt_api_call *call, struct kt_event_row *event);
/* Tells the recorder that the call has returned. The dispatcher does this after the exit hook,
 * unless the hook has done it earlier. */
void kt_call_send_return(struct kt_api_call *call);

#endif
