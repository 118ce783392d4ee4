/* Captures a launch that is already over, with its inputs from the shadow. Memory that has no
 * shadow is saved as it is now. Unless that is known to be unchanged, the capture gets a gap that
 * says so. */
#ifndef KT_SHADOW_CAPTURE_H
#define KT_SHADOW_CAPTURE_H

#include "tracer/watch/nan_search.h"

/* Describes the launch and stores its inputs. Nothing is published yet. */
int kt_shadow_capture_save_inputs(struct kt_capture_session *session,
                                  const struct kt_shadow_plan *plan, struct kt_error *err);
/* Returns whether a value like `output` may be in those inputs that no argument points into: module
 * variables, and memory behind pointers in memory. If `strict`, arenas beyond their windows count
 * too, and so does any CUDA array, since those cannot be searched. */
bool kt_shadow_capture_may_hold(const struct kt_capture_session *session,
                                const struct kt_shadow_plan *plan, struct kt_watch_pass *pass,
                                const struct kt_sighting *output, bool strict);
/* Stores the outputs, and publishes the capture. */
int kt_shadow_capture_publish(struct kt_capture_session *session, struct kt_error *err);

#endif
