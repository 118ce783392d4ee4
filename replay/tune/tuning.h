/* What a search is asked to do, and what it has found. docs/tuning.md has the method. */
#ifndef KT_TUNING_H
#define KT_TUNING_H

#include "replay/suite/run_suite.h"
#include "replay/tune/search.h"

#define KT_TUNE_CASE_LIMIT 64

struct kt_tune_request {
    const struct kt_case_choice *choice;
    /* The tolerances, the shape's rule, `perturbs`, `poisons`, `warm` and `timeout`, which may be
     * 0. */
    struct kt_suite_settings settings;
    struct kt_space space;
    const char *code, *entry, *nvcc_flags, *source, *only_if; /* each may be NULL */
    const char *folder;
    uint64_t tries, seed, jobs;
};

/* The first six are the judge's verdicts. */
enum kt_tune_outcome {
    KT_TUNE_DOES_NOT_COMPILE = KT_VERDICT_UNCHECKED + 1,
    KT_TUNE_CANNOT_RUN,
    KT_TUNE_OUTCOMES,
};
const char *kt_tune_outcome_name(unsigned outcome);

/* What the journal keeps of a trial. */
struct kt_measurement {
    unsigned outcome;
    bool has_stopped_early;
    double
        microseconds; /* the sum of its medians on the cases of the search; 0 unless it is right */
    char reason[256];
};

struct kt_tune_result {
    uint64_t configuration;
    uint64_t identity; /* of its code and its shapes, or 0; it is the same for two that are alike */
    struct kt_measurement measurement;
    bool is_resumed; /* the measurement is from the journal */
    uint64_t time;   /* when it was tried */
    double compile_seconds, trial_seconds;
};

/* A candidate's times beside the recorded code's, each summed over some cases. */
struct kt_contest {
    struct kt_timing time, recorded_time;
};

struct kt_tune_winner {
    size_t result;
    struct kt_contest contest;
    struct kt_shape shape;                                         /* for the first case */
    char settings[sizeof(((struct kt_case_result *)0)->settings)]; /* as flags of `replay` */
};

/* All zeros is empty. */
struct kt_tuning {
    KT_ARRAY(struct kt_tune_result) results; /* in the order of their trials */
    enum kt_search_method method;
    uint64_t excluded; /* by --if */
    size_t searched_cases, held_back_cases;
    char kernel[256], first_case[PATH_MAX];
    double recorded_microseconds; /* as a measurement's */
    struct kt_strlist notes;
    uint64_t compiled_parameters; /* a bit for each that the first case's compiler is given */
    bool has_winner;
    struct kt_tune_winner winner;
};

static inline bool kt_measurement_is_right(const struct kt_measurement *measurement)
{
    return measurement->outcome <= KT_VERDICT_CLOSE;
}

/* Returns the indexes of the right results, the fastest first, for the caller to free; or NULL. */
size_t *kt_tuning_rank(const struct kt_tuning *tuning, size_t *count);
/* Returns whether the winner is faster by more than the times vary. */
bool kt_tuning_has_gain(const struct kt_tuning *tuning);
void kt_tuning_free(struct kt_tuning *tuning);

#endif
