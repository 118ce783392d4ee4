/* Adds copies and memsets to a recording. A copy from or to the host is an upload or a download,
 * whose bytes are saved once the driver has taken it. Call these from inside the open gate. */
#ifndef KT_RECORD_TRANSFERS_H
#define KT_RECORD_TRANSFERS_H

#include "tracer/registry/launch.h"

/* The transfers of one call that await its result. NULL is none. */
struct kt_pending_transfer;

/* Call this before the work goes to the driver, while kt_tracer.is_recording is set. `kind` is a
 * copy or a memset, and `caller` has its stream and its origin. */
void kt_record_transfer(enum kt_operation_kind kind, const struct kt_transfer *transfer,
                        const struct kt_launch *caller, struct kt_pending_transfer **pending);
/* Takes the driver's answer, and frees the list. */
void kt_record_transfers_end(struct kt_pending_transfer *pending, CUresult result);

#endif
