/* Where a replay's regions are, and the translation of pointers to those that moved. */
#ifndef KT_PLACEMENT_H
#define KT_PLACEMENT_H

#include "common/cuda/driver.h"
#include "replay/engine/replay.h"

#define KT_SKEW_UNIT                                                                               \
    256 /* moved memory keeps its alignment up to this: kernels choose paths by it */

struct kt_span {
    uint64_t start, end;
    uint64_t now; /* where `start` is in the replay; 0 until that is settled */
};

struct kt_placement {
    CUdeviceptr *addresses;        /* of each region */
    KT_ARRAY(struct kt_span) kept; /* whole granules, reserved at their original addresses */
    KT_ARRAY(struct kt_span) moves;
    size_t moved_allocations;
};

bool kt_region_is_allocation(const struct kt_region *region);
CUmemAllocationProp kt_device_memory(CUdevice device);

/* Before any context exists. Regions whose addresses cannot be had are left to be moved. Returns
 * how many those are, or -1. */
int kt_placement_reserve(struct kt_placement *placement, const struct kt_replay *replay,
                         CUdevice device, struct kt_error *err);
/* Whether all of a span was reserved. */
bool kt_placement_has(const struct kt_placement *placement, uint64_t start, uint64_t end);
/* With the context current: backs what was reserved, and allocates the rest. */
int kt_placement_allocate(struct kt_placement *placement, const struct kt_replay *replay,
                          CUdevice device, CUstream stream, struct kt_error *err);
/* For each load of the module: finds its variables and functions, and lists all that moved. Other
 * code than the recorded may lack a variable, which then has the address 0. */
int kt_placement_bind(struct kt_placement *placement, const struct kt_replay *replay,
                      const struct kt_code *code, CUmodule module, CUstream stream,
                      struct kt_error *err);
/* Translates the pointers among the words at multiples of `step`. Returns how many there were. */
uint64_t kt_placement_patch(const struct kt_placement *placement, void *data, size_t size,
                            size_t step);
void kt_placement_free(struct kt_placement *placement);

#endif
