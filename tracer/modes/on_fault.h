/* The mode of --on-fault, which captures the launch that faults or outlasts --wait.
 *
 * Memory cannot be read after a fault, so each watched launch first stores its inputs in a rolling
 * snapshot, as a capture would. Only changed chunks move, and only the snapshot of the launch that
 * fails is published. Chunk files cannot be rewritten, so the least recently used ones are removed.
 */
#ifndef KT_ON_FAULT_H
#define KT_ON_FAULT_H

#include "tracer/capture/budget.h"
#include "tracer/modes/mode.h"

extern const struct kt_mode kt_on_fault_mode;

/* The mode of --checkpoint shares these. */
#define KT_LEAST_SNAPSHOT_ROOM (256 * KT_MIB)
extern const struct kt_budget_policy kt_snapshot_budget;
/* Returns the total size of all live allocations. The caller has closed the gate. */
uint64_t kt_snapshot_live_memory(void);

#endif
