/* The memory that a kernel could reach: every live allocation, mapping and module variable. Any
 * thread may call these functions, and they call nothing of CUDA. */
#ifndef KT_ALLOCATIONS_H
#define KT_ALLOCATIONS_H

#include "common/cuda/driver.h"
#include "common/format/schema.h"

struct kt_allocation {
    uint64_t address, size;
    uint64_t serial; /* set by the registry; it tells apart allocations that had one address */
    enum kt_memory memory;
    unsigned references;  /* opening an IPC handle again gives the same address */
    CUcontext context;    /* the context whose destruction frees it, or NULL */
    uint64_t reservation; /* for VMM, the start of the address range that it is mapped into */
    CUmemGenericAllocationHandle handle; /* for VMM, what is mapped */
    bool multicast;                      /* for VMM, only multimem instructions may access it */
    bool is_stepped;  /* a graph's memory that is mapped, though the driver may count it as freed */
    bool is_attached; /* managed memory that belongs to the host or to one stream */
    /* The GPU may have an address of its own for host memory, which is then listed under both. The
     * entry for the host's address names the other, and the two are removed together. */
    uint64_t alias;
    bool is_alias;
    uint64_t whole; /* for a block of capture/split.h, the address of its allocation; otherwise 0 */
    const void *module; /* for a variable, its module */
    const char *name;   /* for a variable, its name */
};

struct kt_allocation_list {
    struct kt_allocation *items;
    size_t count, capacity;
    uint64_t version;
};

void kt_allocations_add(const struct kt_allocation *allocation);
/* Returns whether an allocation began at `address`. If so, *removed is a copy of it. */
bool kt_allocations_remove(uint64_t address, struct kt_allocation *removed);
void kt_allocations_remove_context(CUcontext context);
/* Marks the mappings of a handle that has turned out to be a multicast object. */
void kt_allocations_mark_multicast(CUmemGenericAllocationHandle handle);
void kt_allocations_mark_attached(uint64_t address, bool is_attached);
/* Brings the caller's list up to date, in order of address. Returns false when allocations are
 * missing from it because memory ran out. */
bool kt_allocations_refresh(struct kt_allocation_list *list);
/* Returns the version that such a list would get now. */
uint64_t kt_allocations_version(void);
/* Returns the index of the last allocation that starts at or below `address`, or -1. */
ptrdiff_t kt_allocations_floor(const struct kt_allocation_list *list, uint64_t address);

/* Returns the index of the allocation that holds `address`, or -1. */
ptrdiff_t kt_allocations_find(const struct kt_allocation_list *list, uint64_t address);

#endif
