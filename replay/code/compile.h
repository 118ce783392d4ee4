/* Compiles a .cu file to a cubin, and keeps the result in the user's cache.
 *
 * A stale cubin would give a verdict on code that the user no longer has, so a result is reused
 * only if the command, the compiler and the bytes of every included file are the same, and nvcc's
 * preprocessor still includes just those files. */
#ifndef KT_COMPILE_H
#define KT_COMPILE_H

#include "replay/code/build_cache.h"

#define KT_PARAMETER_LIMIT 1024 /* bytes of one NAME=VALUE */

/* `flags` may be NULL, and `parameters` are those of struct kt_build. End *compiled with
 * kt_compiled_free(), also after a failure. */
int kt_compile_cubin(const char *source, const char *flags, const struct kt_strlist *parameters,
                     uint32_t capability, struct kt_compiled *compiled, struct kt_error *err);

#endif
