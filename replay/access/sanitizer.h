/* NVIDIA's Compute Sanitizer API, which is optional and is loaded when it is first needed. It
 * cannot share a process with CUPTI. Its few functions are declared here, because few toolkits have
 * its headers. Each returns 0 for success. */
#ifndef KT_SANITIZER_H
#define KT_SANITIZER_H

#include <limits.h>

#include "common/cuda/driver.h"

#define KT_SANITIZER_VARIABLE "KTRACE_SANITIZER"

struct kt_sanitizer {
    int (*sanitizerSubscribe)(void **subscriber,
                              void (*callback)(void *, int, uint32_t, const void *), void *data);
    int (*sanitizerAddPatches)(const void *image, CUcontext context);
    int (*sanitizerPatchInstructions)(int instruction, CUmodule module, const char *patch);
    int (*sanitizerPatchModule)(CUmodule module);
    int (*sanitizerUnpatchModule)(CUmodule module);
    int (*sanitizerSetCallbackData)(CUfunction kernel, const void *data);
    int (*sanitizerGetFunctionPcAndSize)(CUmodule module, const char *name, uint64_t *pc,
                                         uint64_t *size);
    int (*sanitizerGetResultString)(int result, const char **text);
};

extern struct kt_sanitizer kt_sanitizer;

/* Looks at KTRACE_SANITIZER, then beside ktrace, in NVIDIA's Python package, and then in the
 * toolkits. */
int kt_sanitizer_find(char path[PATH_MAX], struct kt_error *err);
/* Fills kt_sanitizer, and subscribes. That must come before the process has a context. */
int kt_sanitizer_start(struct kt_error *err);
/* Returns whether a profiler or a debugger's library is to be injected into this process. */
bool kt_sanitizer_has_rival(void);
int kt_sanitizer_check(int result, const char *call, struct kt_error *err);

#define KT_SANITIZER(err, function, ...)                                                           \
    kt_sanitizer_check(kt_sanitizer.function(__VA_ARGS__), #function, (err))

#endif
