/* Resolves targets. A target is how a user names captures: a capture file, a run, a suite, or
 * one launch of a run or suite, as RUN:ID or RUN:PROCESS:ID. */
#ifndef KT_TARGET_H
#define KT_TARGET_H

#include "common/read/cases.h"
#include "common/read/inspector.h"
#include "common/read/recording.h"
#include "common/read/run_view.h"

/* Returns whether a target names a run rather than a capture, for a command that takes either. */
bool kt_target_is_run(const char *target);
/* Adds all the captures that a target names, and fails if there is none. */
int kt_target_groups(const char *target, struct kt_groups *groups, struct kt_error *err);

/* Where the launch of RUN:ID, RUN:PROCESS:ID or RECORDING:ID lies in a recording. */
struct kt_recorded_target {
    uint64_t id;         /* 0 if the target names no launch */
    size_t operation;    /* KT_NEVER if no recording holds it */
    char path[PATH_MAX]; /* of the one that does */
    bool has_recording;  /* of any launches */
    bool is_captured;    /* the launch has a capture of its own too */
};
int kt_target_find_recorded(const char *target, struct kt_recorded_target *found,
                            struct kt_error *err);

struct kt_target_text {
    char text[PATH_MAX + NAME_MAX + 32];
};
/* Returns RUN:PROCESS:ID, or RUN:ID when `process` is NULL. `holder` is a run or a suite. */
struct kt_target_text kt_launch_target(const char *holder, const char *process, uint64_t id);
/* Returns the shortest target that names one case. */
struct kt_target_text kt_case_target(const struct kt_group *group, size_t index);
/* Adds the captures of an open run, which may have none. `path` is how the run was named. */
int kt_run_view_groups(const struct kt_run_view *run, const char *path, struct kt_groups *groups,
                       struct kt_error *err);
/* Opens the capture that a target names, and fails if it names several. */
int kt_target_open(const char *target, struct kt_capture_file **file, struct kt_error *err);
/* Opens that capture with KT_INSPECT_ALL. The caller closes the inspector, also after a failure. */
int kt_target_inspect(const char *target, struct kt_inspector *inspector, struct kt_error *err);

#endif
