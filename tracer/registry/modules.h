/* The loaded cubins, and the module handle that each belongs to. Only a prepared process keeps
 * them, and any thread may call these functions.
 *
 * CUPTI reports a cubin's bytes but not its CUmodule, and the driver gives a module's handle but
 * not its bytes. The two are paired by the call during which the cubin was loaded or, failing that,
 * by their symbols. */
#ifndef KT_MODULES_H
#define KT_MODULES_H

#include "common/cuda/cubin.h"
#include "common/cuda/driver.h"
#include "common/format/triton_source.h"
#include "common/util/digest.h"
#include "tracer/core/hooks.h"

struct kt_module {
    CUcontext context;
    uint32_t id;
    CUmodule handle; /* NULL until it is paired */
    bool guessed;    /* a different cubin fitted the handle just as well */
    void *image;
    size_t size;
    struct kt_cubin cubin;
    /* The address of each variable, or 0 where the driver does not give it. */
    CUdeviceptr *addresses;
    /* The value that each pointer to code had when the module was loaded, or 0 if unknown. */
    uint64_t *slot_values;
    /* The digests of the image's chunks, or NULL until a capture has needed them. */
    struct kt_digest *digests;
    struct kt_triton_source triton; /* it is looked up together with those */
};

extern const struct kt_hook_table kt_module_hooks;

/* These four are for CUPTI's resource callbacks, so they do not call the driver. */
void kt_modules_loaded(CUcontext context, uint32_t id, const void *image, size_t size);
void kt_modules_unloading(CUcontext context, uint32_t id);
void kt_modules_remove_context(CUcontext context);
/* Call this when code is unloaded, because the driver may reuse its handles for other kernels. */
void kt_modules_forget_functions(void);

/* Forgets which cubins this thread's previous call loaded. Call it at the entry of every call. */
void kt_modules_begin_call(void);
/* Loads a CUfunction or CUkernel in the current context, and returns its module or NULL. */
struct kt_module *kt_modules_of_function(CUfunction handle);

/* While modules are pinned, an unloaded one is not freed, so a capture can keep using it. Pins
 * nest. */
void kt_modules_pin(void);
void kt_modules_unpin(void);

#endif
