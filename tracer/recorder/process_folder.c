#include "tracer/recorder/process_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/config/job.h"
#include "common/config/run_folder.h"
#include "common/format/run_layout.h"
#include "common/util/files.h"
#include "tracer/recorder/recorder.h"

static void describe_process(struct kt_process *process, bool timing)
{
    char path[64];
    *process = (struct kt_process){ .started = kt_wall_clock(),
                                    .pid = kt_recorder.channel->pid,
                                    .rank = kt_job_rank(),
                                    .timing = timing };
    gethostname(process->host, sizeof(process->host) - 1);
    snprintf(path, sizeof(path), "/proc/%d/cmdline", process->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, process->command, sizeof(process->command) - 1);
    for (ssize_t i = 0; i + 1 < length; i++)
        if (!process->command[i])
            process->command[i] = ' ';
    if (fd >= 0)
        close(fd);
}

/* The folder is named HOST-rankR or HOST-PID. If that name is taken, a number is added to it. */
static int make_folder(struct kt_process_folder *folder, const char *run,
                       const struct kt_process *process, struct kt_error *err)
{
    char name[128];
    snprintf(name, sizeof(name), "%.*s-%s%d", (int)strcspn(process->host, "./:"), process->host,
             process->rank < 0 ? "" : "rank", process->rank < 0 ? process->pid : process->rank);
    for (int n = 1;; n++) {
        if (kt_path(folder->path, err, n > 1 ? "%s/%s.%d" : "%s/%s", run, name, n) < 0)
            return -1;
        if (mkdir(folder->path, 0777) == 0)
            break;
        if (errno != EEXIST)
            return kt_fail_unavailable(err, "cannot write in '%s': %s", run, strerror(errno));
    }
    folder->fd = open(folder->path, O_RDONLY | O_CLOEXEC);
    flock(folder->fd, LOCK_EX);
    return 0;
}

int kt_process_folder_open(struct kt_process_folder *folder, const char *run, bool timing,
                           uint64_t keep, struct kt_error *err)
{
    struct kt_process process;
    *folder = (struct kt_process_folder){ .fd = -1 };
    describe_process(&process, timing);
    if (make_folder(folder, run, &process, err) < 0)
        return -1;
    folder->free_at_start = kt_recorder_free_space(folder->fd);
    /* Readers list a folder once it has a journal, and must then know whose it is. */
    if (kt_run_note_supervisor(folder->path, err) == 0 &&
        kt_tracing_start(folder->path, &process, keep, &folder->trace, err) == 0)
        return 0;
    unlinkat(folder->fd, KT_SUPERVISOR_FILE, 0);
    close(folder->fd);
    folder->fd = -1;
    rmdir(folder->path);
    return -1;
}

void kt_process_folder_take_captures(const struct kt_process_folder *folder)
{
    memcpy(kt_recorder.folder, folder->path, sizeof(kt_recorder.folder));
    kt_recorder.folder_fd = folder->fd;
    kt_recorder.channel->free_at_start = folder->free_at_start;
    kt_recorder.channel->free_now = kt_recorder_free_space(folder->fd);
}

void kt_process_folder_finish(struct kt_process_folder *folder, enum kt_ending ending,
                              uint64_t time)
{
    kt_tracing_finish(folder->trace, ending, time);
    folder->trace = NULL;
    flock(folder->fd, LOCK_UN);
}
