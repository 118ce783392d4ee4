/* Remembers the function attributes of each kernel in each context, because reading them takes a
 * driver call each. The hooks of the calls that can change one make it be read again. */
#ifndef KT_ATTRIBUTES_H
#define KT_ATTRIBUTES_H

#include "common/format/capture.h"
#include "tracer/registry/contexts.h"

extern const struct kt_hook_table kt_attribute_hooks;

/* Adds a kernel's attributes to the capture of a launch, which has its name and its shape already.
 * The context is current, and the gate is closed. */
int kt_attributes_list(const struct kt_context *context, CUfunction handle, const char *name,
                       struct kt_capture *capture, struct kt_error *err);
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
