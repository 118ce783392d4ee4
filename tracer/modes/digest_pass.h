/* Runs the digest kernel over the allocations that a launch's arguments point into, before the
 * launch and after it, on the launch's own stream. --digest keeps one of these for each context.
 * The caller has closed the gate, and the context is current. */
#ifndef KT_DIGEST_PASS_H
#define KT_DIGEST_PASS_H

#include "tracer/modes/digest_regions.h"

struct kt_digest_pass {
    /* These describe the current launch. */
    struct kt_pointer_list list;
    struct kt_digest_regions regions; /* the rows are complete once a reading is taken */

    /* The rest is private to digest_pass.c. */
    CUfunction kernel;
    CUevent done;
    unsigned max_blocks;
    uint64_t max_tiles, slot_count, zeroed_size;
    struct kt_digest_result *results; /* on the device */
    struct kt_digest_result *reports; /* in pinned memory */
    bool queued;                      /* the pass before the current launch is queued */
    bool abandoned;                   /* a pass may still be queued, or have left partial results */
    /* The kernel's arguments are kept here, so that they need not be cleared for each pass. */
    struct kt_digest_arguments kernel_arguments;
};

/* Loads the kernel and allocates what it needs. `pass` is all zeros. */
int kt_digest_pass_init(struct kt_digest_pass *pass, struct kt_context *context,
                        struct kt_error *err);
/* Waits for other streams, lists the launch's pointers, and queues the pass ahead of the launch. It
 * queues nothing if the launch points to no memory, or to more than the pass has room for. */
int kt_digest_pass_begin(struct kt_digest_pass *pass, struct kt_capture_session *session,
                         struct kt_error *err);
/* Queues the passes behind the launch, and waits for them. It returns KT_READING_NONE if no pass
 * was begun, if the gate gave way, or after --wait. */
enum kt_reading kt_digest_pass_end(struct kt_digest_pass *pass,
                                   const struct kt_capture_session *session);

#endif
