/* Digests a replay's memory on the GPU, so that what is right already is neither uploaded nor
 * downloaded. */
#ifndef KT_GPU_VERIFY_H
#define KT_GPU_VERIFY_H

#include "common/cuda/scan_kernel.h"
#include "common/format/capture.h"
#include "replay/engine/session_state.h"
#include "replay/worker/watchdog.h"

struct kt_gpu_verify {
    struct kt_gpu_verifier surveyor; /* first, for the machine */
    struct kt_watchdog *watchdog;    /* or NULL */
    bool only_unchanged, has_tried_loading;
    CUfunction kernel;
    struct kt_gpu_verify_tables *tables;
    struct kt_scan_arguments arguments;
    struct kt_digest poisoned; /* a whole chunk of `poison` */
    int poison;
    KT_ARRAY(bool) right; /* for each chunk of each region */
};

/* With the context current. */
int kt_gpu_verify_init(struct kt_gpu_verify *survey, struct kt_watchdog *watchdog,
                       struct kt_error *err);
/* Lets a large replay check on the GPU the memory that the application's launch left alone, which
 * is most of it. What changed is still compared with its stored bytes, so that damage to those
 * shows. A small replay gains little, and is left to launch no kernel but its own. `replay` is a
 * kt_plan's. */
void kt_gpu_verify_offer(struct kt_gpu_verify *survey, struct kt_replay *replay);
void kt_gpu_verify_free(struct kt_gpu_verify *survey);

#endif
