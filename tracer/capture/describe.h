/* Adds to a capture everything that is known without reading GPU memory. The launch's context is
 * current, and the gate is closed. */
#ifndef KT_CAPTURE_DESCRIBE_H
#define KT_CAPTURE_DESCRIBE_H

#include "common/format/capture.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/launch.h"
#include "tracer/registry/modules.h"

/* Adds the kernel's name, which must be the capture's first. */
int kt_describe_kernel(struct kt_capture *capture, const struct kt_kernel *kernel,
                       struct kt_error *err);
/* Tells the recorder where the work that is described next came from. */
void kt_describe_where(const struct kt_launch *launch);
/* Does that, and adds the launch's arguments, tensors and own attributes. */
int kt_describe_call(struct kt_capture *capture, const struct kt_launch *launch,
                     struct kt_error *err);
/* Does all that, and adds the machine, the launch's shape, the context's limits and the kernel's
 * attributes, whose version it gives. */
int kt_describe_launch(struct kt_capture *capture, const struct kt_context *context,
                       const struct kt_launch *launch, struct kt_attributes_version *version,
                       struct kt_error *err);
/* Adds the cubin's digests, which outside a recording must be the first, and stores its chunks. A
 * `module` of NULL is noted as a gap. */
int kt_describe_cubin(struct kt_capture *capture, const struct kt_context *context,
                      struct kt_module *module, struct kt_error *err);

#endif
