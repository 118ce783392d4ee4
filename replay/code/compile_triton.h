/* Compiles a Triton kernel in a .py file as a capture's kernel was compiled, and keeps the result
 * in the user's cache. replay/triton/compile_file.py does the work, under $PYTHON or python3. */
#ifndef KT_COMPILE_TRITON_H
#define KT_COMPILE_TRITON_H

#include <limits.h>

#include "common/format/capture.h"
#include "replay/code/build_cache.h"

bool kt_is_python_source(const char *path);
int kt_find_python(char path[PATH_MAX], struct kt_error *err);

struct kt_triton_request {
    const char *path;
    const char *entry; /* the function; NULL for the recorded one */
    const struct kt_strlist *parameters;
    const struct kt_capture *capture;
    uint32_t capability;
};

/* End *compiled with kt_compiled_free(), also after a failure. */
int kt_compile_triton(const struct kt_triton_request *request, struct kt_compiled *compiled,
                      struct kt_error *err);

#endif
