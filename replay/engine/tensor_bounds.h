/* Gives each tensor's storage an allocation of its own, of its exact size, so that a sanitizer sees
 * its bounds although the application's allocator cut it out of a larger buffer.
 *
 * The buffers stay whole, and serve the pointers that lead into no storage, such as a workspace's.
 * A storage is copied out of its buffers before a run and back after it, so restoring and comparing
 * need not know of it. */
#ifndef KT_TENSOR_BOUNDS_H
#define KT_TENSOR_BOUNDS_H

#include "replay/engine/placement.h"

/* Fills the placement's `storages`. Its regions must have their addresses. A storage stays in its
 * buffer if the capture holds only part of it, or if moving it could mislead the kernel. */
int kt_tensor_bounds_allocate(struct kt_placement *placement, const struct kt_replay *replay,
                              struct kt_error *err);
/* Copies the storages out of the buffers for KT_BEFORE, and back for KT_AFTER. */
int kt_tensor_bounds_copy(const struct kt_placement *placement, const struct kt_replay *replay,
                          enum kt_phase phase, CUstream stream, struct kt_error *err);

#endif
