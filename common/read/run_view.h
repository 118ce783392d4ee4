/* Lists the processes of a run, with their traces and capture files. A view is a snapshot: it
 * does not follow a run that is still being recorded. */
#ifndef KT_RUN_VIEW_H
#define KT_RUN_VIEW_H

#include "common/config/run_folder.h"
#include "common/config/selection.h"
#include "common/store/trace_file.h"

struct kt_process_view {
    char *name, *folder;
    char *trace; /* for kt_trace_open() */
    bool running;
    struct kt_strlist captures;   /* file names, in order of id */
    struct kt_strlist recordings; /* likewise */
};

struct kt_run_view {
    struct kt_process_view *items;
    size_t count, capacity;
};

/* `path` is a run, one process's folder, or a trace file. This waits for recorders whose
 * applications have ended. The caller ends the view with kt_run_view_close(), also after a
 * failure. */
int kt_run_view_open(struct kt_run_view *run, const char *path, struct kt_error *err);
/* Does the same for `ktrace run`, and leaves out the processes that another rank's command started.
 */
int kt_run_view_open_own(struct kt_run_view *run, const char *path, struct kt_error *err);
void kt_run_view_close(struct kt_run_view *run);
/* Decides whether a reader that has failed on one process goes on to the others, which it does if
 * a file of that process is bad and the run has several. The error is then logged here, and the
 * reader must still end with exit code 2. */
bool kt_run_view_pass_over(const struct kt_run_view *run, const struct kt_error *err);
/* If a process's application has ended, waits until its recorder has finished. */
void kt_await_recorder(const char *folder);
/* A thread gives recorders time to notice a death only once. A long-lived program calls this before
 * it opens another run, so that the recorders of that run get their time too. */
void kt_restart_recorder_grace(void);
/* Returns whether a launch was captured, and if so gives the file's path. */
bool kt_process_capture(const struct kt_process_view *process, uint64_t id, char path[PATH_MAX]);
/* Gives the path of one of the process's `recordings`. */
int kt_process_recording(const struct kt_process_view *process, const char *name,
                         char path[PATH_MAX], struct kt_error *err);
/* Returns whether ktrace paused the process, for a capture or a recording. */
static inline bool kt_process_was_captured(const struct kt_process_view *process)
{
    return process->captures.count || process->recordings.count;
}
/* Logs what a trace lacks. With `notes`, it also repeats the warnings that were given while the
 * trace was recorded. */
void kt_process_warn(const struct kt_process_view *process, const struct kt_trace *trace,
                     bool notes);

struct kt_tallies {
    struct kt_kernel_tally *items;
    size_t count, capacity;
};
/* Adds a count of launches for each mangled name. The names are borrowed from the trace. */
int kt_tally_kernels(const struct kt_trace *trace, struct kt_tallies *tallies,
                     struct kt_error *err);

/* Returns where a launch came from, as kt_trace_where() does. If that cannot be read, it warns once
 * and says that nothing is known, because the rest of the trace is still of use. */
const struct kt_where *kt_launch_where(struct kt_trace *trace, const struct kt_launch_row *launch);

#endif
