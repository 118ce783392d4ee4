/* Makes rows for copies and memsets. */
#ifndef KT_TRANSFERS_H
#define KT_TRANSFERS_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_transfer_hooks;

/* Returns the row of a 3D copy, which is also how a graph's node describes any copy. */
struct kt_event_row kt_transfer_row(const CUDA_MEMCPY3D *copy);

#endif
