/* The locks that launches and allocations take all the time.
 *
 * A signal handler that calls exit() re-enters ktrace on a thread that may hold one of them. So a
 * thread that has a lock, or is on its way to it, passes through it without waiting for itself. */
#ifndef KT_LOCKS_H
#define KT_LOCKS_H

#include <stdbool.h>

/* In the order in which they may be taken. None is held across a call to CUDA or CUPTI. */
enum kt_lock { KT_LOCK_STACKS, KT_LOCK_KERNELS, KT_LOCK_LINK, KT_LOCK_ALLOCATIONS, KT_LOCK_COUNT };

/* False when the thread was interrupted inside the lock. Unlock it either way. */
bool kt_lock(enum kt_lock lock);
void kt_unlock(enum kt_lock lock);
bool kt_lock_is_mine(enum kt_lock lock);

#endif
