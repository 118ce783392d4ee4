/* One configuration on its way to a trial: a build and a shape for each of some cases. A process of
 * its own compiles it, so that many compile at once. */
#ifndef KT_CANDIDATE_H
#define KT_CANDIDATE_H

#include "replay/tune/bench.h"

/* All zeros is empty. */
struct kt_candidate {
    struct kt_tune_result result;
    struct kt_strlist values; /* NAME=VALUE, for every parameter */
    struct kt_build *builds;
    struct kt_shape shapes[KT_TUNE_CASE_LIMIT];
    size_t count; /* of the cases, from the bench's first */
    pid_t compiler;
    FILE *compiled; /* what that process writes */
};

/* Returns whether a parameter of the space is given to the compiler. */
bool kt_parameter_is_compiled(const struct kt_tune_request *request,
                              const struct kt_capture *capture, size_t parameter);
/* Fails for a misspelt name in the shape, which would fail every configuration. */
int kt_configuration_check_names(struct kt_bench *bench, struct kt_error *err);
/* Returns whether --if lets a configuration be tried, or -1. */
int kt_configuration_is_allowed(struct kt_bench *bench, uint64_t configuration,
                                struct kt_error *err);

/* Begins to compile. Free the candidate also after a failure. */
int kt_candidate_start(struct kt_candidate *candidate, struct kt_bench *bench,
                       uint64_t configuration, size_t case_count, struct kt_error *err);
/* Waits for that, and works out the shapes and the identity. Returns 1 if it can be tried, and 0 if
 * its result already says why not. */
int kt_candidate_await(struct kt_candidate *candidate, struct kt_bench *bench,
                       struct kt_error *err);
void kt_candidate_free(struct kt_candidate *candidate);

#endif
