#include "tools/process/record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/config/run_folder.h"
#include "common/format/run_layout.h"
#include "common/util/install.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "tools/output/run_summary.h"
#include "tools/process/auditor.h"
#include "tools/process/check_run.h"
#include "tools/process/find_fault.h"
#include "tools/process/supervise.h"

/* Claims the run's folder, and points the application's environment at it and at the library. */
static int claim_run(const struct kt_options *options, char run[PATH_MAX], struct kt_error *err)
{
    char library[PATH_MAX], absolute[PATH_MAX], rank[16];
    struct kt_job job = kt_job_of(getpid());
    if (kt_installed_path("lib/libktrace.so", library, err) < 0)
        return -1;
    mode_t application_umask = umask(0);
    kt_run_set_privacy(options->share);
    int status = kt_run_claim(options, &job, run, err);
    umask(application_umask);
    if (status < 0)
        return -1;
    snprintf(rank, sizeof(rank), "%d", kt_job_rank());
    if (!realpath(run, absolute) || setenv("KTRACE_OUT", absolute, 1) < 0 ||
        setenv(KT_JOB_VARIABLE, job.id, 1) < 0 || setenv(KT_SUPERVISED_VARIABLE, rank, 1) < 0 ||
        setenv("CUDA_INJECTION64_PATH", library, 1) < 0 ||
        ((options->nvtx[0] || !options->no_marks) &&
         setenv("NVTX_INJECTION64_PATH", library, options->nvtx[0] != 0) < 0))
        return kt_fail_unavailable(err, "cannot use '%s': %s", run, strerror(errno));
    return 0;
}

/* An application may delete the folder before it starts CUDA. Its recorder then makes it again, and
 * the run is whole. */
static void summarize(const char *run, const struct kt_options *options, char **command,
                      bool failed)
{
    char now[PATH_MAX];
    struct kt_strlist processes = { 0 };
    bool moved = kt_run_was_moved(run, now);
    if (moved)
        kt_run_processes(run, &processes, &(struct kt_error){ 0 });
    if (moved && *now)
        kt_log("'%s' was moved to '%s' while it was being recorded", run, now);
    if (!moved || processes.count)
        kt_run_summary(run, options, command, failed);
    else if (*now)
        kt_run_summary(now, options, command, failed);
    else
        kt_log("'%s' was deleted while it was being recorded, so nothing is left of the run", run);
    kt_strlist_free(&processes);
}

int kt_record_program(const struct kt_options *options, const char *program, char **command,
                      int *wait_status, struct kt_error *err)
{
    char folder[PATH_MAX];
    bool existed = options->out[0] && access(options->out, F_OK) == 0;
    if (kt_auditor_add(options, program, err) < 0 || claim_run(options, folder, err) < 0 ||
        kt_supervise(program, command, wait_status, err) < 0)
        return -1;
    if (WIFSIGNALED(*wait_status))
        kt_log("the application was ended by signal %d (%s)", WTERMSIG(*wait_status),
               strsignal(WTERMSIG(*wait_status)));
    if (options->checkpoint || options->check)
        kt_run_set_privacy(options->share);
    if (options->checkpoint)
        kt_find_faults(folder);
    if (options->check)
        kt_check_recordings(folder, options);
    summarize(folder, options, command, *wait_status != 0);
    kt_auditor_explain(*wait_status);
    /* In a parallel job an empty folder stays, because another rank may be about to use it. */
    if (kt_job_rank() < 0)
        kt_run_remove_if_empty(folder, !existed);
    return 0;
}

static int copy_program(FILE *out, const void *program, struct kt_error *err)
{
    char *bytes;
    size_t size;
    if (kt_read_file(program, 4 * KT_GIB, &bytes, &size, err) < 0)
        return -1;
    fwrite(bytes, 1, size, out);
    free(bytes);
    return 0;
}

/* Copies a program built from a .cu file into the run, because `summary` needs its symbols to name
 * call sites. */
static void keep_program(const struct kt_options *options, const char *program)
{
    const char *run = getenv("KTRACE_OUT");
    char path[PATH_MAX];
    struct kt_strlist processes = { 0 };
    struct kt_error err;
    kt_run_set_privacy(options->share);
    if (!options->no_stacks && run && kt_run_processes(run, &processes, &err) == 0 &&
        processes.count &&
        (kt_path(path, &err, "%s/" KT_PROGRAM_FILE, run) < 0 ||
         kt_write_file(path, copy_program, program, &err) < 0))
        kt_log("warning: %s", err.message);
    kt_strlist_free(&processes);
}

int kt_record_source(const struct kt_options *options, char **command, int *wait_status,
                     struct kt_error *err)
{
    char folder[PATH_MAX], program[PATH_MAX];
    if (kt_make_temporary_folder(folder, err) < 0)
        return -1;
    if (kt_path(program, err, "%s/app", folder) < 0 ||
        kt_compile(command[0], program, "-arch=native -g", folder, err) < 0) {
        kt_remove_temporary_folder(folder);
        return -1;
    }
    int status = kt_record_program(options, program, command, wait_status, err);
    if (status == 0)
        keep_program(options, program);
    /* The application may have written files beside its own program, and those are the user's. */
    unlink(program);
    rmdir(folder);
    kt_announce_temporary(folder, false);
    return status;
}
