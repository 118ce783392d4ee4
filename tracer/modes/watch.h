/* --on-fault, --on-nan, --on-inf and --digest: each selected launch is waited for and looked at,
 * and only a guilty one is captured. This takes the place of a capture's two halves, and uses its
 * steps. */
#ifndef KT_WATCH_H
#define KT_WATCH_H

#include "common/format/capture.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/modules.h"

struct kt_capture_session {
    struct kt_capture capture;
    struct kt_context *context;
    struct kt_module *module;
    CUstream stream;
    CUstreamCaptureMode mode;
    bool has_inputs, gate_held, repeats, failed_before;
};

/* From take.c. A lack of inputs is no failure: `has_inputs` tells, and `err` then says why. */
int kt_capture_session_save_inputs(struct kt_capture_session *session,
                                   const struct kt_launch *launch, struct kt_error *err);
int kt_capture_session_save_outputs(struct kt_capture_session *session,
                                    const struct kt_launch *unused, struct kt_error *err);
void kt_capture_session_await_others(struct kt_capture_session *session);
void kt_capture_session_set_outcome(struct kt_capture_info *info, enum kt_outcome outcome,
                                    CUresult error);

/* With the gate closed and the context current. */
int kt_watch_begin(struct kt_capture_session *session, const struct kt_launch *launch,
                   struct kt_error *err);
int kt_watch_end(struct kt_capture_session *session, const struct kt_launch *unused,
                 struct kt_error *err);
/* The guilty launch is found, or the context has failed. Any thread. */
bool kt_watch_is_over(void);
bool kt_watch_has_found(void);
/* Says how many launches went unchecked, once. */
void kt_watch_report(void);

#endif
