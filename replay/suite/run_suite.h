/* Runs the chosen cases of a suite, with one supervisor for each process that recorded them. */
#ifndef KT_RUN_SUITE_H
#define KT_RUN_SUITE_H

#include "replay/suite/choose_cases.h"
#include "replay/suite/run_case.h"

struct kt_suite_run {
    const struct kt_case_choice *choice;
    const struct kt_suite_settings *settings;
    struct kt_build *build; /* compiled at most once for the whole suite */
    /* Is given each result in turn. */
    int (*collect)(void *context, const struct kt_case_result *result, struct kt_error *err);
    void *context;
};

/* If no worker can be had once some cases have run, their results must not be lost, since there may
 * be failures among them. The remaining cases are then collected as `unchecked`, the reason is
 * logged, and *cut_short is set. What kernels print goes to stderr. */
int kt_suite_run(const struct kt_suite_run *run, bool *cut_short, struct kt_error *err);

enum kt_sanitizer_use { KT_SANITIZER_UNUSED, KT_SANITIZER_WANTED, KT_SANITIZER_NEEDED };
enum kt_sanitizer_use kt_sanitizer_use_of(const struct kt_judge_options *options);

/* Opens the supervisor for a group's chosen cases, of which there must be at least one. */
int kt_suite_supervise(const struct kt_group_choice *chosen, enum kt_sanitizer_use use,
                       struct kt_supervisor **supervisor, struct kt_error *err);

#endif
