/* Runs a kernel that sets a graph's conditions apart from that graph, so that it can be captured.
 *
 * Such a kernel faults unless it is in a graph that has its handles. It therefore runs in a graph
 * of ktrace's, which has the same handles, and bodies that store their values in memory. In the
 * application's graph, a kernel of ktrace's then takes its place and sets the same values. */
#ifndef KT_RELAY_H
#define KT_RELAY_H

#include "tracer/graphs/conditions.h"
#include "tracer/graphs/node.h"
#include "tracer/registry/contexts.h"

struct kt_relay;

/* Returns NULL if it cannot be made. The context is current, and has its `node_kernel`. */
struct kt_relay *kt_relay_new(const struct kt_conditions *conditions,
                              const struct kt_context *context);
/* It waits for the relay's last launch. NULL is accepted. */
void kt_relay_free(struct kt_relay *relay);

/* Queues the launch, without its attributes. */
CUresult kt_relay_launch(struct kt_relay *relay, const struct kt_launch *launch);
/* These put ktrace's kernel in the place of a node of the application's graph, and undo that. */
CUresult kt_relay_take_place(const struct kt_relay *relay, CUgraphExec graph, struct kt_node *node);
CUresult kt_relay_leave_place(CUgraphExec graph, struct kt_node *node);

#endif
