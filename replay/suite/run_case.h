/* Judges one case of a regression suite. */
#ifndef KT_RUN_CASE_H
#define KT_RUN_CASE_H

#include "replay/code/find_kernel.h"
#include "replay/suite/tolerances.h"
#include "replay/worker/supervisor.h"

enum kt_standing { KT_PASSED, KT_FAILED, KT_SKIPPED };

/* Why a case failed or was skipped. */
enum kt_cause {
    KT_CAUSE_NONE,
    KT_CAUSE_DIFFERS,
    KT_CAUSE_FAULT,
    KT_CAUSE_HANG,
    KT_CAUSE_SLOWER,
    KT_CAUSE_DAMAGED,
    KT_CAUSE_NOT_IN_BUILD,
    KT_CAUSE_CHANGED_NOTHING,
    KT_CAUSE_VARIES,
    KT_CAUSE_UNCHECKED,
};
extern const struct kt_enum_names kt_cause_names;

/* Plain bytes, which go from a worker to the director. */
struct kt_case_result {
    uint64_t id, nth;
    uint32_t grid[3], block[3];
    char kernel[256], signature[1024];
    enum kt_cause cause;
    struct kt_report report;
    char details[1024];    /* lines: the first values that differ, and the times */
    char suggestion[512];  /* a line for the file of tolerances */
    char settings[512];    /* the tolerance that was in force, as flags of `replay` */
    size_t tolerance_line; /* its line in that file, or 0 */
    double seconds;
};

enum kt_standing kt_case_standing(const struct kt_case_result *result);

struct kt_examiner {
    struct kt_other_code other; /* with no path, the recorded code is tested */
    struct kt_tolerances tolerances;
    struct kt_tolerance otherwise; /* for a kernel that no line names */
    bool timed;
    double slowdown; /* 0.1 for 10% */
    uint64_t wait;
};

/* For a struct kt_crew_job whose `opaque` is an examiner, and whose notes are a result. */
int kt_examiner_prepare(void *examiner, struct kt_bench *bench, struct kt_error *err);
enum kt_step kt_examiner_work(void *examiner, struct kt_bench *bench,
                              struct kt_outcome_sheet *sheet);

#endif
