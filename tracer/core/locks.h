/* Takes and releases the locks that core/lock_order.h lists.
 *
 * A signal handler that calls exit() re-enters ktrace on a thread that may hold one of them. A
 * thread that holds a lock, or is waiting for it, therefore passes through that lock instead of
 * deadlocking with itself. */
#ifndef KT_LOCKS_H
#define KT_LOCKS_H

#include <stdbool.h>

#include "tracer/core/lock_order.h"

/* Returns false when the thread was interrupted inside this lock, so that the data it guards may be
 * half changed. The caller unlocks it in either case. */
bool kt_lock(enum kt_lock lock);
void kt_unlock(enum kt_lock lock);
bool kt_lock_is_mine(enum kt_lock lock);

#endif
