/* Spreads short pieces of work over a few threads, which are started when first needed and stay. */
#ifndef KT_PARALLEL_H
#define KT_PARALLEL_H

#include <stddef.h>

/* Calls `work` once for each index below `count`, also on this thread, and returns when all are
 * done. While another thread has the helpers, this one does all the work. */
void kt_parallel_for(size_t count, void (*work)(void *opaque, size_t index), void *opaque);

#endif
