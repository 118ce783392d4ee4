/* Decides whether a graph can be run node by node without changing what it does. */
#ifndef KT_CAN_STEP_H
#define KT_CAN_STEP_H

#include "tracer/graphs/executables.h"
#include "tracer/registry/contexts.h"

/* Returns why the graph cannot be run node by node, or NULL if it can. `context` may be NULL. */
const char *kt_graph_obstacle(const struct kt_executable *executable,
                              const struct kt_context *context, CUstream stream);

#endif
