/* The cases of a search, each with its open capture and its supervisor. Those that the search sees
 * come first, and those that are held back from it last. */
#ifndef KT_BENCH_H
#define KT_BENCH_H

#include "replay/tune/tuning.h"

struct kt_bench_case {
    const struct kt_group *group;
    size_t index;
    struct kt_supervisor *supervisor;
    struct kt_inspector inspector;
    bool poisons; /* that has worked for the recorded code */
    double best;  /* microseconds, of a candidate; or 0 */
};

/* The caller sets the request, and leaves the rest zero. */
struct kt_bench {
    const struct kt_tune_request *request;
    struct kt_bench_case cases[KT_TUNE_CASE_LIMIT];
    size_t count, searched;
    KT_ARRAY(struct kt_supervisor *) supervisors;
    struct kt_shape_names names;
    uint32_t capability;
    uint64_t timeout;
    struct kt_digest identity; /* of the cases, and of how they are judged and timed */
};

/* Opens the captures, and needs no GPU. Close the bench also after a failure. */
int kt_bench_open(struct kt_bench *bench, struct kt_error *err);
/* Judges and times the recorded code, which has to be right, and tells the tuning of it. */
int kt_bench_start(struct kt_bench *bench, struct kt_tuning *tuning, struct kt_error *err);

enum kt_rigour {
    KT_RIGOUR_SCREEN, /* stops at the first fault, and times briefly */
    KT_RIGOUR_FINAL,  /* runs several times, and times in turns with the recorded code */
};
/* Judges a build on one case, and times it. It fails only when no worker can be had. */
int kt_bench_try(struct kt_bench *bench, size_t index, struct kt_build *build,
                 const struct kt_shape *shape, enum kt_rigour rigour, struct kt_case_result *result,
                 struct kt_error *err);
void kt_bench_close(struct kt_bench *bench);

#endif
