/* The kernels that the process has launched, found by their handles. They live for ever. */
#ifndef KT_KERNELS_H
#define KT_KERNELS_H

#include "common/cuda/driver.h"
#include "common/cuda/names.h"
#include "common/format/schema.h"
#include "common/util/values.h"

/* What kernels of one mangled name share, even if their parameters differ (Triton's do). */
struct kt_kernel_name_entry {
    struct kt_name name;
    bool wanted;
    /* Under the link's lock. */
    uint64_t launches;
    bool seen_in_range;
    /* Behind the closed gate. */
    bool has_guess;
    enum kt_type guess; /* of the floats that it writes */
    uint64_t key;       /* for its fingerprints, or 0 */
};

struct kt_kernel {
    struct kt_kernel_name_entry *name_entry;
    uint32_t index, argument_size, parameter_count;
    bool described; /* its parameters are known */
    bool announced; /* under the link's lock */
    struct kt_parameter parameters[];
};

/* `handle` is a CUfunction or a CUkernel. May call the driver. NULL when memory runs out. */
struct kt_kernel *kt_kernels_find(CUfunction handle, CUcontext context);
/* Its mangled name, from the driver, or NULL. */
const char *kt_kernels_name(CUfunction handle);
/* A kernel of which only the name is known. */
struct kt_kernel *kt_kernels_by_name(const char *name);
/* A handle that is unloaded may come back as another kernel. */
void kt_kernels_forget_handles(void);
/* The CUfunction of either sort of handle in the current context, loaded. */
CUresult kt_kernels_resolve(CUfunction handle, CUfunction *function);

/* Under the link's lock, before a row that names it. */
void kt_kernel_announce(struct kt_kernel *kernel);
/* Lays the arguments of a launch out as the GPU gets them, with zeros between. */
void kt_kernel_pack(const struct kt_kernel *kernel, void **parameters, void **extra,
                    unsigned char *bytes);

/* Whether the selection rules out all later launches of the kernels seen so far. */
bool kt_kernels_selection_is_past(void);
void kt_kernels_warn_of_selection(uint64_t captures, bool found);

#endif
