/* ktrace runs the nodes of a graph with memory nodes after the driver has launched it, and so after
 * the driver has freed what they use. That memory stays mapped until the driver gives its pages to
 * another graph, or trims them. The calls that can do so therefore wait until those nodes have
 * ended.
 *
 * A thread takes the lock at the entry of a call in a prepared process. It waits outside the gate,
 * because the holder's captures wait for the threads that are inside. */
#ifndef KT_MEMORY_LOCK_H
#define KT_MEMORY_LOCK_H

#include "tracer/registry/contexts.h"

extern const struct kt_hook_table kt_graph_memory_hooks;

/* For a call that the driver makes as it is. */
void kt_graph_memory_share(struct kt_api_call *call);
/* Returns false, and only shares the lock, if other calls still hold it after --wait. */
bool kt_graph_memory_exclude(struct kt_api_call *call);
/* Makes later holders wait for the work that is now on the stream. The caller excludes them. */
int kt_graph_memory_protect(const struct kt_context *context, CUstream stream,
                            struct kt_error *err);
/* Call this at the exit of the call. It does nothing unless the thread holds the lock. */
void kt_graph_memory_unlock(struct kt_api_call *call);

#endif
