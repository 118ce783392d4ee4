/* The mode of --on-nan and --on-inf, which captures the first launch that writes a NaN or an
 * infinity.
 *
 * Before each launch, the watch kernel copies the allocations that its arguments point into to a
 * shadow in GPU memory. After the launch it looks for such values that the shadow does not have. If
 * it finds one, the capture takes its inputs from the shadow. */
#ifndef KT_ON_NAN_H
#define KT_ON_NAN_H

#include "tracer/modes/mode.h"

extern const struct kt_mode kt_on_nan_mode;

#endif
