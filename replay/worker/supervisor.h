/* Runs the cases of one recorded process in ktrace-worker, and replaces the worker whenever a
 * fault, a hang or its own death has ended it. The supervisor's process never starts CUDA, and so
 * outlives anything that a kernel does. One thread at a time. */
#ifndef KT_SUPERVISOR_H
#define KT_SUPERVISOR_H

#include "common/read/cases.h"
#include "replay/access/usage.h"
#include "replay/code/build.h"
#include "replay/worker/worker_process.h"

struct kt_supervisor;

struct kt_supervisor_setup {
    /* The group and its chosen cases, at least one, whose addresses each worker reserves. The group
     * must outlive the supervisor. */
    const struct kt_group *group;
    const size_t *cases;
    size_t case_count;
    /* Each worker checks all of a case's files, and uploads only what the GPU does not hold. The
     * cases are read ahead, as read_ahead.h describes. */
    bool is_suite;
    bool move;                /* give every buffer a fresh allocation, and patch pointers */
    bool follows_accesses;    /* its workers need the sanitizer */
    bool may_follow_accesses; /* they use it for poison and perturbation, if they can */
    struct kt_worker_setup worker;
};

/* No worker starts until one is needed. */
int kt_supervisor_open(const struct kt_supervisor_setup *setup, struct kt_supervisor **out,
                       struct kt_error *err);
void kt_supervisor_close(struct kt_supervisor *supervisor); /* NULL is accepted */

/* Sets the build that cases are judged with from now on, and loads it into a worker, so that a file
 * that does not compile or load is refused here. NULL goes back to the recorded code. The build
 * must last until another is set. A .py file is compiled only as each case is judged. */
int kt_supervisor_load_code(struct kt_supervisor *supervisor, struct kt_build *build,
                            struct kt_error *err);
/* Gives the compute capability of the workers' GPU, and starts one if none has run yet. */
int kt_supervisor_capability(struct kt_supervisor *supervisor, uint32_t *capability,
                             struct kt_error *err);
/* Gives the shape that a case is judged with when the options have none: see kt_build_shape(). A
 * caller whose user gives only a part of the shape takes the rest from here, after loading the
 * code. For a case that cannot be read it is all zeros, and judging that case tells why. */
int kt_supervisor_default_shape(struct kt_supervisor *supervisor, size_t index,
                                struct kt_shape *shape, struct kt_error *err);

/* These two fail only when no worker can be had. A case that cannot be judged has a reply with
 * KT_REPLY_FAILED, and one that ends its worker has the verdict `fault` and *died set. */
int kt_supervisor_judge(struct kt_supervisor *supervisor, size_t index,
                        const struct kt_judge_options *options, struct kt_reply *reply, bool *died,
                        struct kt_error *err);

struct kt_trial {
    const bool *dropped; /* for each of the capture's digests */
    size_t digest_count;
    unsigned char poison;
    uint64_t timeout;
};

/* Runs the recorded code once without some chunks. The report has only `error` and whether memory
 * differs. */
int kt_supervisor_try_without(struct kt_supervisor *supervisor, size_t index,
                              const struct kt_trial *trial, struct kt_reply *reply, bool *died,
                              struct kt_error *err);

/* These two are for a case that is a recording, and fail if its worker does. */
int kt_supervisor_cut(struct kt_supervisor *supervisor, size_t index, size_t operation,
                      const char *path, struct kt_error *err);
/* The caller frees the writes. */
int kt_supervisor_history(struct kt_supervisor *supervisor, size_t index,
                          const struct kt_history_query *query, uint64_t timeout,
                          struct kt_history *history, struct kt_error *err);
/* Needs `follows_accesses`. It takes a capture of one launch too, and writes check.h5 at `path`. */
int kt_supervisor_check(struct kt_supervisor *supervisor, size_t index,
                        const struct kt_check_query *query, const char *path, struct kt_error *err);

/* These two need `follows_accesses` too, and a capture of one launch. The first gives the rows of
 * kt_usage_count(), which the caller frees. The second writes a capture with only the bytes that
 * the launch uses, and fails unless that replays the same. */
struct kt_usage_rows {
    struct kt_usage_row *items;
    size_t count;
};
int kt_supervisor_usage(struct kt_supervisor *supervisor, size_t index, struct kt_usage_rows *rows,
                        struct kt_error *err);
int kt_supervisor_mask(struct kt_supervisor *supervisor, size_t index, const char *path,
                       struct kt_error *err);

#endif
