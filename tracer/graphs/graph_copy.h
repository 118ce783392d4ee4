/* Keeps a copy of what an executable graph does. The driver cannot read an executable graph back,
 * and applications often destroy the source graph at once, so the copy is made at instantiation. */
#ifndef KT_GRAPH_COPY_H
#define KT_GRAPH_COPY_H

#include "tracer/graphs/node.h"

/* On success the caller owns *out, and ends it with kt_graph_free(). */
int kt_graph_copy(CUgraph source, CUcontext context, struct kt_graph **out, struct kt_error *err);
void kt_graph_free(struct kt_graph *graph); /* NULL is accepted */

/* Gives each node the work of its partner in `source`, pairing them as cuGraphExecUpdate() does. */
int kt_graph_update(struct kt_graph *graph, CUgraph source, CUcontext context,
                    struct kt_error *err);
/* Replaces one node's parameters, as cuGraphExecNodeSetParams() does. */
int kt_graph_set_node(struct kt_node *node, const CUgraphNodeParams *parameters, CUcontext context,
                      struct kt_error *err);

/* Visits the nodes in order, each followed by those of its child graph. Stops and returns false as
 * soon as `visit` does. */
bool kt_graph_each(const struct kt_graph *graph, bool (*visit)(struct kt_node *node, void *opaque),
                   void *opaque);

#endif
