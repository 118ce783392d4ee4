/* Makes rows for copies and memsets, and hands them to a recording. */
#ifndef KT_TRANSFERS_H
#define KT_TRANSFERS_H

#include "tracer/core/hooks.h"
#include "tracer/modes/record_transfers.h"

extern const struct kt_hook_table kt_transfer_hooks;

/* Returns the row of a 3D copy, which is also how a graph's node describes any copy. */
struct kt_event_row kt_transfer_row(const CUDA_MEMCPY3D *copy);
/* Does what kt_record_transfer() does, for such a copy. */
void kt_transfer_record(const CUDA_MEMCPY3D *copy, const struct kt_launch *caller,
                        struct kt_pending_transfer **pending);

#endif
