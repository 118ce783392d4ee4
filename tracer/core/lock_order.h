/* The locks that every launch or allocation may take, in the order in which a thread may take them.
 * None of them is held across a call to CUDA or CUPTI. core/locks.h takes and releases them. */
#ifndef KT_LOCK_ORDER_H
#define KT_LOCK_ORDER_H

enum kt_lock { KT_LOCK_STACKS, KT_LOCK_KERNELS, KT_LOCK_LINK, KT_LOCK_ALLOCATIONS, KT_LOCK_COUNT };

#endif
