/* The mode of --on-nan and --on-inf, which looks for the launch that made a NaN or an infinity.
 *
 * Before each launch, the watch kernel copies the memory that its arguments point into to a shadow
 * in GPU memory. After the launch it looks for such values that the shadow does not have. If it
 * finds one that is not deliberate, it also searches the launch's inputs, to tell whether the
 * launch made the value or only passed it on. A capture takes its inputs from the shadow. Watching
 * goes on until a finding is proven, and better findings replace weaker ones. */
#ifndef KT_ON_NAN_H
#define KT_ON_NAN_H

#include "tracer/modes/mode.h"

extern const struct kt_mode kt_on_nan_mode;

#endif
