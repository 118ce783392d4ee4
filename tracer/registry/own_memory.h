/* Allocates the GPU memory and the pinned memory that ktrace itself needs in a context. Use this,
 * and never cuMemAlloc() or cuMemHostAlloc(): those take their addresses from the same blocks as
 * the application's allocations. They would move those allocations, and make a stray access beside
 * one start or stop faulting.
 *
 * The memory lasts until its context is destroyed. Allocating can wait for the GPU with no
 * deadline, so do it only while the context is being prepared, when it is current. */
#ifndef KT_OWN_MEMORY_H
#define KT_OWN_MEMORY_H

#include "common/cuda/driver.h"

/* What one context holds. All zeros is the empty state. */
struct kt_own_memory {
    KT_ARRAY(struct kt_own_mapping) mappings;
    uint64_t driver_block; /* where the driver's allocations for ktrace go; 0 if nowhere special */
    /* The driver could not place some of the memory, so that lies among the application's. */
    bool among_allocations;
};

/* Allocates GPU memory, which is not initialised. Sizes are rounded up to 2 MiB or so. A failure
 * leaves nothing behind, so the caller may try again with a smaller size. */
int kt_own_memory_device(struct kt_own_memory *memory, uint64_t size, CUdeviceptr *out,
                         struct kt_error *err);
/* Allocates zeroed pinned memory, which kernels reach at the same address as the host. */
int kt_own_memory_pinned(struct kt_own_memory *memory, uint64_t size, void **out,
                         struct kt_error *err);
/* Loads one of ktrace's own kernels from a fatbin that has no other. */
int kt_own_memory_load_kernel(struct kt_own_memory *memory, const void *fatbin, const char *name,
                              CUfunction *out, struct kt_error *err);
/* The driver allocates memory of its own when ktrace loads a module or makes a stream. Between
 * these two calls, it takes the addresses for that from a block that lies far from the
 * application's. */
void kt_own_memory_divert_driver(struct kt_own_memory *memory);
void kt_own_memory_end_diversion(struct kt_own_memory *memory);
/* Frees what destroying the context has not freed. Call it afterwards. */
void kt_own_memory_release(struct kt_own_memory *memory);

#endif
