/* Compares digests on the GPU, so that chunks which match need no upload and no download. It
 * implements the `match` hooks of a session, for replays that come from kt_plan_make(). */
#ifndef KT_GPU_VERIFY_H
#define KT_GPU_VERIFY_H

#include "common/cuda/gpu_digests.h"
#include "replay/engine/session_hooks.h"

/* All zeros is one that has not been used. */
struct kt_gpu_verify {
    /* Chunks that the application changed never match, so they are compared with their stored
     * bytes, and damage to those shows. */
    bool only_unchanged;
    struct kt_gpu_digester digester;
    KT_ARRAY(struct kt_scan_job) jobs;
    KT_ARRAY(struct kt_expected_chunk) expected; /* for each job */
    KT_ARRAY(struct kt_digest) digests;          /* likewise */
    struct kt_digest poisoned;                   /* of a whole chunk of `poison` */
    int poison;
    KT_ARRAY(bool) matches; /* for each chunk of each region */
};

/* Needs a current context. Returns NULL if the GPU cannot do it. */
const bool *kt_gpu_verify_match(struct kt_gpu_verify *verify, const struct kt_match_query *query);
void kt_gpu_verify_free(struct kt_gpu_verify *verify);

#endif
