/* The kernels that the process has launched, found by their handles. Any thread may look one up.
 * Kernels and their name entries are never freed, so pointers to them stay valid after a module is
 * unloaded. */
#ifndef KT_KERNELS_H
#define KT_KERNELS_H

#include "common/cuda/driver.h"
#include "common/cuda/names.h"
#include "common/format/schema.h"
#include "common/util/values.h"
#include "tracer/registry/attributes.h"

/* What all kernels of one mangled name share, even if their parameters differ, as Triton's do. */
struct kt_kernel_name_entry {
    struct kt_name name;
    /* The link's lock guards the count and the generations. */
    uint64_t launches;
    /* Each is the generation of the latest selection that rejected this name, that wanted it, and
     * that was offered one of its launches. They belong to capture/selector.c. */
    unsigned rejected_in, wanted_in, offered_in;
    /* The modes cache these, and use them only while the gate is closed. */
    bool has_guessed_type;
    enum kt_type guessed_type; /* of the floats that the kernel writes */
    unsigned traits;           /* a set of enum kt_trait, of watch/kernel_traits.h */
    uint64_t fingerprint_key;  /* 0 until it is computed */
};

struct kt_kernel {
    struct kt_kernel_name_entry *name_entry;
    uint32_t index, argument_size, parameter_count;
    bool described; /* its parameters are known */
    bool is_collective;
    bool announced; /* the recorder knows it; guarded by the link's lock */
    /* Its latest launch in a recording, for capture/recording.c. It is kept here because a launch
     * has just read this struct, while a table's entry would miss the CPU's caches. */
    struct kt_recorded_kernel {
        CUfunction handle;
        uint64_t recording; /* its number */
        struct kt_attributes_version attributes;
        int32_t cubin; /* its blob */
    } recorded;
    struct kt_parameter parameters[];
};

/* Returns the kernel of a CUfunction or CUkernel, or NULL when memory runs out. It calls the driver
 * the first time that it sees a handle. */
struct kt_kernel *kt_kernels_find(CUfunction handle, CUcontext context);
/* Starts loading what a launch reads of that kernel into the CPU's cache. */
void kt_kernels_prefetch(CUfunction handle);
/* Returns a kernel of which only the name is known, or NULL when memory runs out. */
struct kt_kernel *kt_kernels_by_name(const char *name);
/* Call this when code is unloaded, because the driver may reuse its handles for other kernels. */
void kt_kernels_forget_handles(void);
/* Calls `visit` for each name, while holding the kernels' lock and the link's lock. */
void kt_kernels_each_name(void (*visit)(const struct kt_kernel_name_entry *entry, void *opaque),
                          void *opaque);

/* Tells the recorder about the kernel, once. Call it under the link's lock, before a row that names
 * the kernel. */
void kt_kernel_announce(struct kt_kernel *kernel);
/* Lays out the arguments of a launch as the GPU gets them, with zeros in the padding. */
void kt_kernel_pack(const struct kt_kernel *kernel, void **parameters, void **extra,
                    unsigned char *bytes);

#endif
