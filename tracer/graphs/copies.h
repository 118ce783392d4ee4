/* Queues a graph's copy or memset on a stream. The driver treats pageable memory alike in both: it
 * reads a source during the call, and waits for a destination.
 *
 * It refuses any transfer of the memory that the graph frees, because its own launch of the graph
 * has come first. A kernel of ktrace's makes those, and copies go in pieces through the context's
 * `node_memory`. */
#ifndef KT_COPIES_H
#define KT_COPIES_H

#include "common/format/schema.h"
#include "tracer/graphs/node.h"

int kt_copies_queue(const CUDA_MEMCPY3D *copy, const struct kt_node_step *step,
                    struct kt_error *err);
int kt_copies_queue_memset(const struct kt_transfer *memset, const struct kt_node_step *step,
                           struct kt_error *err);

#endif
