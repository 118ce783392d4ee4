/* What RUN and CAPTURE on a command line mean. */
#ifndef KT_TARGET_H
#define KT_TARGET_H

#include "common/run.h"
#include "common/selection.h"
#include "common/store/trace_file.h"
#include "replay/study.h"
#include "replay/suite/cases.h"

struct kt_process_view {
    char *name, *folder;
    char *trace; /* for kt_trace_open() */
    bool running;
    struct kt_texts captures; /* file names, in order of id */
};

struct kt_run_view {
    struct kt_process_view *items;
    size_t count, capacity;
};

/* `path` is a run, one process's folder, or a trace file. Waits for recorders whose applications
 * have ended. End it with kt_run_view_close(), also after a failure. */
int kt_run_view_open(struct kt_run_view *run, const char *path, struct kt_error *err);
void kt_run_view_close(struct kt_run_view *run);
/* Whether the launch was captured, and if so where. */
bool kt_process_capture(const struct kt_process_view *process, uint64_t id, char path[PATH_MAX]);
/* Says what a trace lacks. With `notes`, also the warnings that were given as it was recorded. */
void kt_process_warn(const struct kt_process_view *process, const struct kt_trace *trace,
                     bool notes);

struct kt_tallies {
    struct kt_kernel_tally *items;
    size_t count, capacity;
};
/* Adds one for each mangled name. They borrow from the trace. */
int kt_tally_kernels(const struct kt_trace *trace, struct kt_tallies *tallies,
                     struct kt_error *err);

/* Whether `target` names a run rather than a capture, where it could be either. */
bool kt_target_is_run(const char *target);
/* Adds all the captures that a file, a run, a suite, RUN:ID or RUN:PROCESS:ID names: at least one.
 */
int kt_target_groups(const char *target, struct kt_groups *groups, struct kt_error *err);
struct kt_target_text {
    char text[PATH_MAX + NAME_MAX + 32];
};
/* What names one case on a command line. */
struct kt_target_text kt_case_target(const struct kt_group *group, size_t index);
/* Opens a target that names one capture. Close it even after a failure. */
int kt_target_study(const char *target, struct kt_study *study, struct kt_error *err);

#endif
