/* Cuts a framework's allocations into the blocks that its allocator has handed out, for --memory
 * tensors. The search in reach.c then saves only the blocks that it reaches.
 *
 * An allocation stays whole if an argument points into a part of it that no block accounts for. The
 * caller has closed the gate. */
#ifndef KT_SPLIT_H
#define KT_SPLIT_H

#include "common/format/capture.h"
#include "tracer/context/launch_tensors.h"
#include "tracer/registry/allocations.h"

/* The capture has its arguments, and `tensors` may be NULL. The next refresh of the list undoes the
 * change. */
int kt_split_allocations(struct kt_allocation_list *list, const struct kt_capture *capture,
                         const struct kt_launch_tensors *tensors, struct kt_error *err);

#endif
