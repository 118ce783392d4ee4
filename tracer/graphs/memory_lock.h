/* An upload maps a graph's memory, but only a launch claims it. Until ktrace has made that launch,
 * the driver would give the same pages to another graph, or unmap them. Running a graph with memory
 * nodes node by node therefore excludes every other call that can do so.
 *
 * A thread takes the lock at the entry of a call in a prepared process. It waits for it outside the
 * gate, because the holder's captures wait for the threads that are inside. */
#ifndef KT_MEMORY_LOCK_H
#define KT_MEMORY_LOCK_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_graph_memory_hooks;

/* For a call that the driver makes as it is. */
void kt_graph_memory_share(struct kt_api_call *call);
/* Returns false, and only shares the lock, if other calls still hold it after --wait. */
bool kt_graph_memory_exclude(struct kt_api_call *call);
/* Call this at the exit of the call. It does nothing unless the thread holds the lock. */
void kt_graph_memory_unlock(struct kt_api_call *call);

#endif
