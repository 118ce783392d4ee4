/* Names the functions on a native call stack, and tells the application's own from those of the
 * driver, CUDA's runtime and libraries, Thrust, CUB and the system. */
#ifndef KT_HOST_CALLS_H
#define KT_HOST_CALLS_H

#include "common/format/schema.h"
#include "common/symbols/locate.h"

#define KT_CALL_NAME_ROOM 256

/* One function on a stack, inlined or not. */
struct kt_host_call {
    const struct kt_module_row *module; /* NULL for code in no file */
    uint64_t address;
    struct kt_location location;
    char function[KT_CALL_NAME_ROOM], bare[KT_CALL_NAME_ROOM]; /* empty when it has no name */
};

/* The innermost comes first. The owner frees `items`. */
struct kt_host_calls {
    struct kt_host_call *items;
    size_t count, capacity;
};

enum kt_module_kind { KT_MODULE_DRIVER, KT_MODULE_LIBRARY, KT_MODULE_SYSTEM, KT_MODULE_PYTHON };
bool kt_module_is(const char *path, enum kt_module_kind kind);

/* Adds the functions at a return address, which borrow `module` and `file`. Either may be NULL. */
void kt_host_calls_add(struct kt_host_calls *calls, const struct kt_module_row *module,
                       struct kt_host_file *file, uint64_t address);
/* Returns whether the code is in a shared library of CUDA or of the system. */
bool kt_host_call_is_in_library(const struct kt_host_call *call);
/* Returns whether it is, or was compiled into the application from such a library. */
bool kt_host_call_is_library(const struct kt_host_call *call);
/* Returns the application's own call that launched a kernel, or NULL if no such call has a name.
 * `calls` begins above the driver, and `kernel` is a mangled name or is empty. */
const struct kt_host_call *kt_host_calls_launch_site(const struct kt_host_calls *calls,
                                                     const char *kernel);

/* Returns the source file's path, which the caller frees, or NULL if it is not known. */
char *kt_location_path(const struct kt_location *at);

#endif
