/* The mode of --on-fault, which captures the launch that faults or outlasts --wait.
 *
 * Memory cannot be read after a fault, so each watched launch first stores its inputs in a rolling
 * snapshot, as a capture would. Only changed chunks move, and only the snapshot of the launch that
 * fails is published. Chunk files cannot be rewritten, so the least recently used ones are removed.
 */
#ifndef KT_ON_FAULT_H
#define KT_ON_FAULT_H

#include "tracer/modes/mode.h"

extern const struct kt_mode kt_on_fault_mode;

#endif
