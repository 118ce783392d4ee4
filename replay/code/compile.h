/* Compiles a .cu file to a cubin, and keeps the result in the user's cache.
 *
 * A stale cubin would give a verdict on code that the user no longer has, so a result is reused
 * only if the command, the compiler and the bytes of every included file are the same, and nvcc's
 * preprocessor still includes just those files. A cache that cannot be used only costs time. */
#ifndef KT_COMPILE_H
#define KT_COMPILE_H

#include "common/util/base.h"
#include "common/util/error.h"

struct kt_compiled {
    char *cubin;
    size_t size;
    char *messages; /* what nvcc printed, now or when it made the cached cubin; or NULL */
};

/* `flags` may be NULL. End *compiled with kt_compiled_free(), also after a failure. */
int kt_compile_cubin(const char *source, const char *flags, uint32_t capability,
                     struct kt_compiled *compiled, struct kt_error *err);
void kt_compiled_free(struct kt_compiled *compiled);

#endif
