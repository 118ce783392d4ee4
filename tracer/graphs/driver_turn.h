/* Only the driver can run a conditional node, or allocate and free for a memory node. When a graph
 * with those is run node by node, the application's own executable is therefore launched once, with
 * all the nodes that ktrace runs disabled. Each node has one of these turns:
 *
 *   before  ktrace runs it first.
 *   head    It is a selected kernel that sets conditions, and all of the driver's nodes come after
 *           it. ktrace runs it through graphs/relay.h.
 *   driver  It is conditional, sets conditions or cannot be disabled, or it lies between two such.
 *   after   ktrace runs it last, because it depends on one of the driver's.
 *
 * In a graph with memory nodes the driver goes first, since only its launch maps that memory for
 * good: after cuGraphUpload() alone, the memory may still be shared or moved. The driver then also
 * runs the nodes that its own depend on, and all the others come after. graphs/memory_lock.h keeps
 * the memory for those. */
#ifndef KT_DRIVER_TURN_H
#define KT_DRIVER_TURN_H

#include "tracer/graphs/executables.h"

static inline bool kt_graph_needs_driver(const struct kt_graph *graph)
{
    return graph->has_memory_nodes || graph->has_conditional_nodes;
}

/* Gives out the turns, and disables nodes. Returns why the graph cannot be run in
 * that way, or NULL. In both cases, call kt_driver_turn_end() afterwards. */
const char *kt_driver_turn_begin(struct kt_executable *executable,
                                 const struct kt_selected_nodes *selected);
/* Leaves the executable as the application had it. */
void kt_driver_turn_end(struct kt_executable *executable);

#endif
