/* Where a replay's regions are, and the translation of pointers to those that moved. */
#ifndef KT_PLACEMENT_H
#define KT_PLACEMENT_H

#include "common/cuda/driver.h"
#include "replay/engine/replay.h"
#include "replay/engine/spans.h"

/* The blocks of PyTorch's and CuPy's allocators start at multiples of this. */
#define KT_BLOCK_ALIGNMENT 512

struct kt_placement {
    CUdeviceptr *addresses; /* of each region; 0 for a variable that the loaded code lacks */
    KT_ARRAY(CUdeviceptr) allocations; /* from cuMemAlloc(), for regions outside the arena */
    struct kt_spans moves;
    struct kt_spans storages; /* sorted; those that tensor_bounds.h has taken out of the regions */
    size_t moved_allocations;
};

/* Gives *now new memory that is aligned as `address` was. */
int kt_placement_allocate_like(struct kt_placement *placement, uint64_t address, uint64_t size,
                               CUdeviceptr *now, struct kt_error *err);
/* Allocates each region that has no address yet, apart from variables. */
int kt_placement_allocate(struct kt_placement *placement, const struct kt_replay *replay,
                          struct kt_error *err);
/* Finds a variable by the name that it had in the recorded code. */
bool kt_placement_find_variable(CUmodule module, const struct kt_code *code, const char *variable,
                                CUdeviceptr *address, size_t *size);
/* Finds the variables and functions of the modules, and lists all that moved. Other code than the
 * recorded may lack a variable that the application's launch left unchanged. */
int kt_placement_bind(struct kt_placement *placement, const struct kt_replay *replay,
                      const struct kt_code *code, const CUmodule *modules, CUstream stream,
                      struct kt_error *err);
/* Returns the storage with bounds of its own that a pointer belongs to, or NULL. */
const struct kt_span *kt_placement_storage(const struct kt_placement *placement, uint64_t address);
/* Translates the pointers among the words at multiples of `step`. Returns how many there were. */
uint64_t kt_placement_patch(const struct kt_placement *placement, void *data, size_t size,
                            size_t step);
/* Gives the allocations back to the driver. That waits for the GPU, so it must not be hung. */
void kt_placement_release(const struct kt_placement *placement);
/* Frees host memory, and leaves the placement empty. */
void kt_placement_clear(struct kt_placement *placement);

#endif
