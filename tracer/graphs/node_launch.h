/* Loads and launches the kernel of node_job.h. */
#ifndef KT_NODE_LAUNCH_H
#define KT_NODE_LAUNCH_H

#include "tracer/graphs/node_job.h"
#include "tracer/registry/contexts.h"

/* A context's `node_memory` has this much for copies, and then as much for conditions. */
#define KT_NODE_MEMORY_HALF KT_MIB

/* Loads the kernel into the current context. That can wait for the GPU with no deadline. */
int kt_node_kernel_load(struct kt_context *context, struct kt_error *err);
int kt_node_kernel_queue(const struct kt_context *context, const struct kt_node_job *job,
                         CUstream stream, struct kt_error *err);

#endif
