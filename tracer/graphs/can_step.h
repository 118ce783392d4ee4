/* What keeps a graph from being run node by node. */
#ifndef KT_CAN_STEP_H
#define KT_CAN_STEP_H

#include "tracer/graphs/executables.h"
#include "tracer/registry/contexts.h"

/* Why the graph would not do the same that way, or NULL. `context` may be NULL. */
const char *kt_graph_obstacle(const struct kt_executable *executable,
                              const struct kt_context *context, CUstream stream);

#endif
