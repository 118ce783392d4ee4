/* Finds the memory that a launch can reach, and digests it.
 *
 * The search is conservative: any aligned word that points into a live allocation counts as a
 * pointer. It starts from the arguments and the module's variables, and runs to closure. */
#ifndef KT_REACH_H
#define KT_REACH_H

#include "common/format/capture.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/modules.h"

/* Adds buffers, with their digests before the launch, to a capture that has its arguments.
 * `module` may be NULL. */
int kt_reach_inputs(struct kt_context *context, const struct kt_module *module,
                    struct kt_capture *capture, struct kt_error *err);
/* Digests the same buffers again, after the launch. Call it for the capture last searched. */
int kt_reach_outputs(struct kt_context *context, struct kt_capture *capture, struct kt_error *err);
bool kt_reach_can_read(const struct kt_context *context, const struct kt_allocation *allocation);

#endif
