/* The memory that a kernel could reach: every live allocation, mapping and module variable.
 * Thread-safe, and calls nothing of CUDA. */
#ifndef KT_ALLOCATIONS_H
#define KT_ALLOCATIONS_H

#include "common/cuda/driver.h"
#include "common/format/schema.h"

struct kt_allocation {
    uint64_t address, size;
    enum kt_memory memory;
    unsigned references;  /* opening an IPC handle again gives the same address */
    CUcontext context;    /* whose end frees it, or NULL */
    uint64_t reservation; /* VMM: the address range that it was mapped into */
    const void *module;   /* a variable's */
    const char *name;
};

struct kt_allocation_list {
    struct kt_allocation *items;
    size_t count, capacity;
    uint64_t version;
};

void kt_allocations_add(const struct kt_allocation *allocation);
/* Whether one began there. If so, *removed is what it was. */
bool kt_allocations_remove(uint64_t address, struct kt_allocation *removed);
void kt_allocations_remove_context(CUcontext context);
/* Brings a list up to date, in order of address. False when it misses some, for lack of memory. */
bool kt_allocations_refresh(struct kt_allocation_list *list);
/* The index of the last one that starts at or below `address`, or -1. */
ptrdiff_t kt_allocations_floor(const struct kt_allocation_list *list, uint64_t address);

#endif
