/* What a mode provides. A mode decides what happens to the selected launches. A process has one
 * mode for life, because each mode prepares contexts in its own way. Only a block that is recorded
 * changes it for a while, between two modes that prepare nothing.
 *
 * Each mode is one file that defines one of these, and one row of the table in modes/modes.c. No
 * other file asks which mode it is. The members that are marked optional may be NULL. */
#ifndef KT_MODE_H
#define KT_MODE_H

#include "tracer/capture/capture_session.h"
#include "tracer/context/launch_tensors.h"

struct kt_mode {
    /* Optional. Runs once at start-up, before any hook. */
    void (*start)(void);
    /* Optional. Allocates what the mode needs in a new context, which is current, and leaves it in
     * context->mode_state. */
    int (*prepare_context)(struct kt_context *context, struct kt_error *err);

    /* Returns whether the mode takes more launches. Any thread calls it, perhaps under the link's
     * lock. */
    bool (*wants_more)(void);
    /* Optional. Runs under the link's lock as soon as a launch is selected. For a graph, that is
     * before any of its nodes runs. */
    void (*expect_launch)(void);
    /* Tells the user that a selected launch cannot be handled. Any thread calls it, from
     * inside the open gate. */
    void (*refuse_launch)(const struct kt_launch *launch, const char *reason);

    /* Runs before the launch goes to the driver, with the gate closed and the context current. If
     * it returns false, it has reported why, and the session ends at once. */
    bool (*before_launch)(struct kt_capture_session *session);
    /* Runs in the same conditions once the driver has taken or rejected the launch. */
    int (*after_launch)(struct kt_capture_session *session, struct kt_error *err);
    /* Runs last, with the gate still closed. `failure` is NULL unless after_launch() failed or
     * could not be called. */
    void (*finish_launch)(struct kt_capture_session *session, const struct kt_error *failure);

    /* Optional. Runs with the gate closed when the operator of a captured launch has returned. */
    void (*settle_tensors)(const struct kt_launch_tensors *tensors);

    /* Returns whether --kill should end the application, now that a launch is finished. */
    bool (*is_complete)(void);
    /* Optional. Returns whether the mode has found a launch to blame. */
    bool (*has_found)(void);
    /* Optional. Runs before a call that may destroy a context, with the gate closed. */
    void (*before_destroy)(void);
    /* Optional. Runs when the program begins to exit, while the driver still works, with the gate
     * closed. */
    void (*before_shutdown)(void);
    /* Optional. Says what the user should know at the end of the process. */
    void (*report)(void);

    /* The mode does not wait for its launches, and so hides no race between them. */
    bool lets_launches_overlap;
};

#endif
