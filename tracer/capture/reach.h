/* Finds the memory that a launch can reach, and digests it. The launch's context is current, and
 * the gate is closed.
 *
 * The search is conservative: any aligned word that points into a live allocation counts as a
 * pointer. It starts from the arguments, the module's variables and the textures, and follows
 * pointers until it finds no new allocation. */
#ifndef KT_REACH_H
#define KT_REACH_H

#include "common/format/capture.h"
#include "common/util/map.h"
#include "tracer/capture/scanner.h"
#include "tracer/capture/shadow.h"
#include "tracer/context/launch_tensors.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/modules.h"

/* Adds buffers, with the digests of their inputs, to a capture that has its arguments and textures.
 * `module` and `tensors` may be NULL. */
int kt_reach_inputs(const struct kt_context *context, const struct kt_module *module,
                    const struct kt_launch_tensors *tensors, const struct kt_shadow *shadow,
                    struct kt_capture *capture, struct kt_error *err);
/* Does the same for one operation of a recording, and leaves out the allocations in `saved`, whose
 * keys are their serials and addresses. Each new buffer is one allocation, and the variables of all
 * modules count as the launch's own. Between two searches, `saved` may only gain the buffers of the
 * first, or be emptied. */
int kt_reach_first_touches(const struct kt_context *context, const struct kt_module *module,
                           const struct kt_map *saved, struct kt_capture *capture,
                           struct kt_error *err);
/* Returns the first allocation in a buffer that the latest search has added. */
const struct kt_allocation *kt_reach_allocation(const struct kt_context *context,
                                                const struct kt_buffer *buffer);
/* Returns whether a kernel in the context can read the allocation. Reading any other would fault,
 * and ruin the application's context. */
bool kt_reach_can_read(const struct kt_context *context, const struct kt_allocation *allocation);

#endif
