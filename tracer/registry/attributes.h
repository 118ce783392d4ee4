/* Remembers the function attributes of each kernel in each context, because reading them takes a
 * driver call each. The hooks of the calls that can change one make it be read again. */
#ifndef KT_ATTRIBUTES_H
#define KT_ATTRIBUTES_H

#include <stdatomic.h>

#include "common/format/capture.h"
#include "tracer/registry/contexts.h"

extern const struct kt_hook_table kt_attribute_hooks;

/* Tells for how long a reading of a kernel's attributes holds. Its members are private. */
struct kt_attributes_version {
    const atomic_uint *changes; /* the counter of its name; NULL until the attributes are read */
    unsigned changes_seen, generation;
    unsigned shared_limit; /* of dynamic shared memory */
};

/* Adds a kernel's attributes to the capture of a launch, which has its name and its shape already.
 * The context is current, and the gate is closed. */
int kt_attributes_list(const struct kt_context *context, CUfunction handle, const char *name,
                       struct kt_capture *capture, struct kt_attributes_version *version,
                       struct kt_error *err);
/* Returns whether that would give the same again, for a launch with so much shared memory. */
bool kt_attributes_are_current(const struct kt_attributes_version *version, uint64_t shared_bytes);
/* Call this after a call that may have changed the attributes of a CUfunction or CUkernel, or
 * with NULL of any kernel. Any thread may, but not from a resource callback. */
void kt_attributes_forget(CUfunction handle);
/* Does the same for all kernels, and calls nothing. */
void kt_attributes_forget_all(void);
/* Takes the news that the program has set an attribute of a kernel. */
void kt_attributes_set(CUfunction handle, unsigned id);
/* Takes the news that the program prefers a cache configuration for a kernel, or with NULL for a
 * context. A capture that it may concern then gives a note. */
void kt_attributes_set_cache_config(const char *name);
/* Tells the user if an attribute of a launch or a stream is an access policy window. */
void kt_attributes_note_window(unsigned id, const CUlaunchAttributeValue *value);

#endif
