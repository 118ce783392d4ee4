/* A run's folder: claiming it for a job, and finding the processes and captures in it.
 * common/format/run_layout.h has the names of the files and the locks. */
#ifndef KT_RUN_FOLDER_H
#define KT_RUN_FOLDER_H

#include "common/config/job.h"
#include "common/config/options.h"
#include "common/util/files.h"
#include "common/util/strlist.h"

/* Makes or joins the run that the options name, and gives its path. */
int kt_run_claim(const struct kt_options *options, const struct kt_job *job, char run[PATH_MAX],
                 struct kt_error *err);
/* Gives up the claim. Until this call or the end of the process, no other job can take the run. */
void kt_run_release(void);
/* Makes or joins a further run, for a block of <ktrace/control.h>. Closing `*held` gives it up. */
int kt_run_claim_for_block(const char *run, const struct kt_job *job, bool force, int *held,
                           struct kt_error *err);
/* Returns whether the claimed run is no longer at this path. If so, `now` is where it was moved to,
 * or is empty if it was deleted. */
bool kt_run_was_moved(const char *run, char now[PATH_MAX]);
/* Removes a run in which no process has left anything. */
void kt_run_remove_if_empty(const char *run, bool folder_too);
/* Sets the umask for files that hold what a run recorded. */
void kt_run_set_privacy(bool share);

/* Returns whether a folder holds a trace or a journal. */
bool kt_run_is_process(const char *folder);
/* Under a launcher each rank may have a `ktrace run` of its own, and all share one run. That
 * command may start a further launcher, so a process's rank does not tell which command it belongs
 * to. The recorder notes that with this function. */
int kt_run_note_supervisor(const char *process_folder, struct kt_error *err);
/* Returns false if the calling command has a rank, and the process was noted as another rank's. */
bool kt_run_is_own_process(const char *folder);
bool kt_run_has_captures(const char *process_folder);
/* Adds the names of the process folders, in natural order. Those that have lost their trace count
 * too, so that their captures are used and readers of traces can say what is missing. */
int kt_run_processes(const char *run, struct kt_strlist *names, struct kt_error *err);
/* Adds the names of a process's capture files, in order of launch id. */
int kt_run_captures(const char *process_folder, struct kt_strlist *names, struct kt_error *err);
/* Does the same for its recordings, each of which is named by the id of its first launch. */
int kt_run_recordings(const char *process_folder, struct kt_strlist *names, struct kt_error *err);
int kt_run_capture_path(char path[PATH_MAX], const char *process_folder, uint64_t id,
                        const char *kernel, struct kt_error *err);
uint64_t kt_run_capture_id(const char *file_name);

enum kt_liveness {
    KT_PROCESS_RUNNING,
    KT_PROCESS_FINISHING, /* the application has ended, but not its recorder */
    KT_PROCESS_OVER,
};
enum kt_liveness kt_run_liveness(const char *process_folder);
/* Arms a running process that was started with --paused, and waits until its recorder has noticed.
 */
int kt_run_arm(const char *process_folder, bool *was_paused, struct kt_error *err);

#endif
