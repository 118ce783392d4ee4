/* What a session replays: memory, a list of operations on it, and what the application's own run of
 * them did. Nothing here changes while a session uses it. `ktrace` fills it from a capture, and a
 * generated project from the tables in its capture.h.
 *
 * Memory goes back to its original addresses, so pointers in it need no patching. Only module
 * variables and functions land elsewhere. Pointers to those are translated, in the inputs and in
 * the expected outputs alike. */
#ifndef KT_REPLAY_H
#define KT_REPLAY_H

#ifdef __cplusplus
extern "C" {
#endif

#include "common/format/schema.h"
#include "common/util/error.h"
#include "common/util/values.h"

enum kt_region_flag {
    KT_REGION_AS_LOADED = 1,           /* a variable that still had its initial value */
    KT_REGION_POINTS_TO_VARIABLES = 2, /* holds pointers that must be translated */
    KT_REGION_ARRAY = 4,               /* a level of a CUDA array, which has no address */
    KT_REGION_UNUSED = 8,              /* a variable that the kernel's source does not need */
    KT_REGION_CHANGED = 16,            /* the application's operations wrote something new to it */
    KT_REGION_LATE = 32, /* takes the addresses of an earlier one, so a restore leaves it out */
};

/* One of a capture's buffers: an allocation, a module variable or a level of an array. */
struct kt_region {
    uint64_t address, size;     /* in the application */
    enum kt_type type;          /* for tolerances, and for reporting a difference */
    const char *before, *after; /* a generated project's files; NULL means zeros, and unchanged */
    const char *variable;       /* its name in the cubin, or NULL */
    unsigned flags;
    const char *label; /* its name in the source, or NULL */
    size_t module;     /* of a variable in a recording */
};

struct kt_argument {
    const void *value;
    size_t size;
};

struct kt_shape {
    uint32_t grid[3], block[3], shared_bytes;
};

/* A kernel launch. The other operations of a recording have no kernel, and are left to
 * replay/recording/player.h. */
struct kt_replay_operation {
    const char *kernel;
    size_t module; /* in a recording */
    struct kt_shape shape;
    const struct kt_argument *arguments;
    const struct kt_launch_attribute *launch_attributes;
    const struct kt_function_attribute *function_attributes;
    size_t argument_count, launch_attribute_count, function_attribute_count;
};

/* A stretch of one region that starts and ends on the boundaries of chunks. */
struct kt_slice {
    size_t region;
    uint64_t offset, size;
};

#define KT_NO_FILL (-1)

/* Where a replay's bytes come from. */
struct kt_memory_source {
    /* Fills `data`. If all the bytes have one value, it may set *fill_byte to that value instead,
     * which saves an upload. *fill_byte is KT_NO_FILL on entry. */
    int (*read)(void *context, struct kt_slice slice, enum kt_phase phase, void *data,
                int *fill_byte, struct kt_error *err);
    /* Is shown what the tested code left in memory. It may be NULL. */
    void (*observe)(void *context, struct kt_slice slice, const void *data);
    /* Whether the user has changed the inputs or the expected outputs, so that the recorded code is
     * not meant to be right either. It may be NULL, or slow. */
    bool (*is_edited)(void *context);
    void *context;
};

struct kt_replay {
    /* The memory, and the state of the context. */
    const void *cubin;
    const void *const *modules; /* a recording has these cubins instead; some entries are NULL */
    size_t module_count;
    uint32_t compute_capability;
    bool uses_heap;       /* an operation calls malloc() or free() on the device */
    bool sets_conditions; /* its one launch calls cudaGraphSetConditional() */
    const struct kt_limit *limits;
    const struct kt_region *regions;
    const struct kt_code_pointer *code_pointers;
    const struct kt_array_row *arrays;
    const struct kt_texture_row *textures;
    size_t limit_count, region_count, code_pointer_count, array_count, texture_count;
    struct kt_memory_source source;
    /* What the framework says of that memory, for tolerances and for reporting a difference. */
    const struct kt_tensor_row *tensors;
    size_t tensor_count;

    /* They run in this order, on one stream. There is at least one. */
    const struct kt_replay_operation *operations;
    size_t operation_count;

    /* What they did in the application. */
    int32_t error; /* the CUresult that they failed with, or 0 */
    uint64_t dropped_bytes;
    const char *no_output;           /* why there is nothing to compare with, or NULL */
    const char *inconclusive_reason; /* why a difference or a fault would prove nothing, or NULL */
    const char *fault_excuse;        /* the same, for a fault alone */
};

/* The code that a session runs: the recorded cubin or another build, with the kernel and the shape
 * of one operation. The other operations keep their own, and find their kernels by name. */
struct kt_code {
    const void *image; /* anything that cuModuleLoadData() takes; NULL with `find_function` */
    size_t operation;
    const char *kernel;
    struct kt_shape shape;
    /* Where to look for names that this build spells differently: see common/cuda/symbols.h. */
    const void *names;
    size_t names_size;
    /* Gives the CUfunction, in the current context, of a kernel that is linked into this program.
     */
    int (*find_function)(void *context, void **function, struct kt_error *err);
    /* Launches that function in a shape of its own, and returns a CUresult. It may be NULL. */
    int (*launch)(void *context, void **arguments, void *stream);
    void *context;
};

struct kt_code kt_replay_recorded_code(const struct kt_replay *replay, size_t operation);
uint64_t kt_replay_size(const struct kt_replay *replay); /* of all its regions */
bool kt_replay_changed_memory(const struct kt_replay *replay);
bool kt_region_is_allocation(const struct kt_region *region);
/* Reads a chunk of a replay, with no pointer translated. */
int kt_chunk_read(const struct kt_replay *replay, size_t region, uint64_t chunk,
                  enum kt_phase phase, unsigned char *bytes, struct kt_error *err);

#ifdef __cplusplus
}
#endif

#endif
