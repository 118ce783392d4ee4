/* One capture in progress, and the steps from which a mode builds it. A session knows only a launch
 * and its stream, so it serves plain launches and graph nodes alike.
 *
 * A session keeps the gate closed from open to close, so only one is open at a time, and one thread
 * makes all calls on it. Every wait has a deadline, so the gate always opens again. */
#ifndef KT_CAPTURE_SESSION_H
#define KT_CAPTURE_SESSION_H

#include "common/format/capture.h"
#include "tracer/capture/saved_textures.h"
#include "tracer/capture/shadow.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/launch.h"
#include "tracer/registry/modules.h"

#define KT_SESSION_ATTRIBUTES 64

struct kt_capture_session {
    /* A copy of the launch. Its arguments stay valid until the application's call returns, but its
     * attributes may not, so those are copied too. */
    struct kt_launch launch;
    struct kt_context *context;
    /* NULL if the kernel's cubin is unknown, and in a recording after the kernel's first launch. */
    struct kt_module *module;
    struct kt_shadow shadow;
    struct kt_saved_arrays arrays;
    CUstreamCaptureMode thread_capture_mode; /* to restore at the close */
    bool has_current_context; /* it is known to be the thread's own, and so needs no push */
    bool pushed_context;
    bool has_inputs;
    bool failed_before; /* work before the launch had already failed */
    bool gate_held;     /* no other thread got through the gate while the launch was made */
    /* These come last, because closing a session zeroes only the members before them. */
    struct kt_capture capture;
    CUlaunchAttribute attributes[KT_SESSION_ATTRIBUTES];
};

/* Closes the gate and opens a session. Call it from inside the gate. */
int kt_capture_session_open(const struct kt_launch *launch, struct kt_capture_session **out,
                            struct kt_error *err);
/* Ends the session and opens the gate. */
void kt_capture_session_close(struct kt_capture_session *session);
/* Finds the context of the launch's stream. Fails unless that context and the recorder are ready
 * for a capture. */
int kt_capture_session_find_context(struct kt_capture_session *session, struct kt_error *err);
/* Makes that context current, since the launch's stream need not belong to the thread's own. All of
 * the steps below need this. */
int kt_capture_session_push_context(struct kt_capture_session *session, struct kt_error *err);
void kt_capture_session_pop_context(struct kt_capture_session *session);

/* Adds the launch and its cubin to the capture. */
int kt_capture_session_describe(struct kt_capture_session *session, struct kt_error *err);
/* Waits for other threads' calls and other streams' work. If they outlast the deadline, the capture
 * gets a gap that says so. */
void kt_capture_session_await_others(struct kt_capture_session *session);
/* These wait for the launch's stream, and for all of its context. They give CUDA_ERROR_NOT_READY at
 * the deadline. The second gives CUDA_ERROR_NOT_SUPPORTED before CUDA 12.5, and while a stream is
 * capturing a graph. */
CUresult kt_capture_session_await_stream(const struct kt_capture_session *session);
CUresult kt_capture_session_await_context(const struct kt_capture_session *session);
/* Waits for the launch's stream and then for the others. Fails if earlier work has failed. */
int kt_capture_session_await_earlier(struct kt_capture_session *session, struct kt_error *err);
/* Sends the chunks of the capture's buffers, whose digests it has. */
int kt_capture_session_store(struct kt_capture_session *session, enum kt_phase phase,
                             struct kt_error *err);
/* Waits for earlier work, then finds and stores the memory that the launch can reach. Call it after
 * kt_capture_session_describe(). */
int kt_capture_session_save_inputs(struct kt_capture_session *session, struct kt_error *err);
/* Removes from the capture whatever a failed kt_capture_session_save_inputs() left in it. */
void kt_capture_session_drop_inputs(struct kt_capture_session *session);
void kt_capture_session_set_outcome(struct kt_capture_session *session, enum kt_outcome outcome,
                                    CUresult error);
/* Waits for the launch, and sets the outcome if it faults or times out. Only a timeout is a
 * failure. */
int kt_capture_session_await_launch(struct kt_capture_session *session, struct kt_error *err);
/* Returns whether no other work is known to have overlapped the launch. Only then is a fault sure
 * to be its own. */
bool kt_capture_session_ran_alone(const struct kt_capture_session *session);
/* Waits for the launch in the same way and, if it finished, stores the memory that changed. */
int kt_capture_session_save_outputs(struct kt_capture_session *session, struct kt_error *err);

#endif
