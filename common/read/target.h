/* The captures that a CAPTURE, a SUITE or a RUN on a command line names. */
#ifndef KT_TARGET_H
#define KT_TARGET_H

#include "common/read/cases.h"
#include "common/read/inspector.h"
#include "common/read/run_view.h"

/* Whether `target` names a run rather than a capture, where it could be either. */
bool kt_target_is_run(const char *target);
/* Adds all the captures that a file, a run, a suite, RUN:ID or RUN:PROCESS:ID names: at least one.
 */
int kt_target_groups(const char *target, struct kt_groups *groups, struct kt_error *err);
struct kt_target_text {
    char text[PATH_MAX + NAME_MAX + 32];
};
/* RUN:PROCESS:ID, or RUN:ID when `process` is NULL. `holder` is a run or a suite. */
struct kt_target_text kt_launch_target(const char *holder, const char *process, uint64_t id);
/* What names one case on a command line. */
struct kt_target_text kt_case_target(const struct kt_group *group, size_t index);
/* Opens a target that names one capture. Close it even after a failure. */
int kt_target_inspect(const char *target, struct kt_inspector *study, struct kt_error *err);

#endif
