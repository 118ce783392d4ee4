/* A parallel loop over short pieces of work. Its helper threads start when there is work, block all
 * signals, and end after a quarter of a second without any, so a program that links the library is
 * not left with threads that it never asked for. A child of fork() starts its own. */
#ifndef KT_PARALLEL_H
#define KT_PARALLEL_H

#include <stddef.h>

/* Calls `work` once for each index below `count`, on the helpers and on this thread, and returns
 * when all calls have. While another thread's loop has the helpers, this thread works alone. */
void kt_parallel_for(size_t count, void (*work)(void *opaque, size_t index), void *opaque);

#endif
