/* Queues a graph's copy on a stream. In a graph, a copy of pageable memory happens when its turn
 * comes. On a stream it would read its source at once, or wait with no deadline, so it is made in
 * pieces, which host functions move to or from the context's pinned bounce buffer. */
#ifndef KT_COPIES_H
#define KT_COPIES_H

#include "tracer/registry/contexts.h"

/* `context` is that of the stream, and is ready for captures. */
int kt_copies_queue(const CUDA_MEMCPY3D *copy, CUstream stream, const struct kt_context *context,
                    struct kt_error *err);

#endif
