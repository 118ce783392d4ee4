/* Runs one case of a regression suite, under the tolerance that its kernel has. */
#ifndef KT_RUN_CASE_H
#define KT_RUN_CASE_H

#include "replay/suite/tolerances.h"
#include "replay/worker/supervisor.h"

enum kt_case_status { KT_PASSED, KT_FAILED, KT_SKIPPED };

extern const struct kt_enum_names kt_cause_names;

/* It holds no pointers into the capture, so that it can wait in a file. */
struct kt_case_result {
    const struct kt_group *group;
    size_t index; /* in the group */
    struct kt_case_identity identity;
    struct kt_report report;
    char suggestion[512];  /* a line for the file of tolerances */
    char settings[512];    /* the tolerance and shape that were in force, as flags of `replay` */
    size_t tolerance_line; /* its line in that file, or 0 */
    double seconds;
};

enum kt_case_status kt_case_status(const struct kt_case_result *result);

struct kt_suite_settings {
    struct kt_judge_options judge; /* its `compare` comes from the tolerances */
    struct kt_tolerances tolerances;
    struct kt_tolerance otherwise; /* for a kernel that no line names */
    struct kt_shape_rule shape;    /* for the parts that a kernel's line does not give */
    struct kt_shape_names *names;
};

/* Fails only when no worker can be had. */
int kt_case_run(struct kt_supervisor *supervisor, const struct kt_suite_settings *settings,
                const struct kt_group *group, size_t index, struct kt_case_result *result,
                struct kt_error *err);
/* Gives the result of a case for which no worker could be had. */
void kt_case_skip(const struct kt_group *group, size_t index, const struct kt_error *why,
                  struct kt_case_result *result);

#endif
