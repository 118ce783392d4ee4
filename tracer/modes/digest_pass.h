/* Runs the digest kernel over the allocations that a launch's arguments point into, once before the
 * launch and once after it, on the launch's own stream. --digest keeps one of these for each
 * context. The caller has closed the gate, and the context is current. */
#ifndef KT_DIGEST_PASS_H
#define KT_DIGEST_PASS_H

#include "tracer/modes/digest_kernel.h"
#include "tracer/modes/pointer_list.h"

struct kt_digest_pass {
    /* These are set when the context is made. */
    CUfunction kernel;
    CUevent done;
    unsigned max_blocks;
    struct kt_digest_result *result; /* on the device */
    struct kt_digest_result *report; /* in pinned memory; valid once a reading is taken */

    struct kt_pointer_list list;
    bool queued;    /* the pass before the current launch is queued */
    bool abandoned; /* a pass may still be queued, or have left a partial result */
    /* The kernel's arguments are kept here, so that they need not be cleared for each pass. */
    struct kt_digest_arguments kernel_arguments;
};

/* Loads the kernel and allocates what it needs. `pass` is all zeros. */
int kt_digest_pass_init(struct kt_digest_pass *pass, struct kt_context *context,
                        struct kt_error *err);
/* Waits for other streams, lists the launch's pointers, and queues the pass ahead of the launch. */
int kt_digest_pass_begin(struct kt_digest_pass *pass, struct kt_capture_session *session,
                         struct kt_error *err);
/* Queues the pass behind the launch, and waits for it. It returns KT_READING_NONE if no pass was
 * begun, if the gate gave way, or after --wait. */
enum kt_reading kt_digest_pass_end(struct kt_digest_pass *pass,
                                   const struct kt_capture_session *session);

#endif
