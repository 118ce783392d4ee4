#include "tracer/recorder/tracing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/store/trace_builder.h"
#include "common/util/files.h"
#include "tracer/recorder/recorder.h"
#include "tracer/recorder/trimming.h"

static struct kt_process process;
static struct kt_journal *journal;
static char journal_path[PATH_MAX];
static int journal_fd;
static int folder_fd = -1;      /* leads to the process's folder even after that has been moved */
static unsigned warnings_noted; /* how many of the recorder's warnings are in the journal */
static uint64_t lost_by_old_journals; /* rows lost before the latest trimming */

/* With --keep the journal is trimmed whenever it reaches `trim_at` bytes. Rows cannot be removed
 * from trace.h5, so that file is then built only at the end. */
static uint64_t keep, trim_at;
static struct kt_trim_point trim_point;

static struct kt_atomic_file output;
static struct kt_trace_builder *builder; /* NULL after a failure; the journal then stays */

static void move_path(char path[PATH_MAX], const char *folder)
{
    char moved[PATH_MAX];
    if (kt_path(moved, &(struct kt_error){ 0 }, "%s/%s", folder, basename(path)) == 0)
        memcpy(path, moved, strlen(moved) + 1);
}

/* The journal and the partial trace.h5 are open, so they move with a run that is renamed while it
 * is recorded. This points their paths to the new place. Returns false if they were deleted. */
static bool follow_folder(void)
{
    char link[64], folder[PATH_MAX];
    struct stat info;
    if (access(journal_path, F_OK) == 0)
        return true;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", folder_fd);
    if (!realpath(link, folder))
        return fstat(journal_fd, &info) < 0 || info.st_nlink > 0;
    move_path(journal_path, folder);
    move_path(output.path, folder);
    move_path(output.temporary, folder);
    return true;
}

static void end_builder(int status, struct kt_error *err)
{
    if (builder)
        status = kt_trace_builder_finish(builder, status, err);
    builder = NULL;
    if (!follow_folder())
        kt_recorder_warn("the trace is lost, because '%s' was deleted", kt_recorder.folder);
    else if (kt_atomic_file_end(&output, status, err) == 0)
        unlink(journal_path);
    else
        kt_recorder_warn("cannot write '%s': %s; readers will use the journal", output.path,
                         err->message);
}

static int add_to_trace(void *unused, const struct kt_record *record, struct kt_error *err)
{
    (void)unused;
    if (keep)
        kt_recorder_heartbeat();
    if (builder && kt_trace_builder_add(builder, record, err) < 0)
        end_builder(-1, err);
    return 0;
}

static void warn_if_failed(int status, const struct kt_error *err)
{
    if (status < 0)
        kt_recorder_warn("the trace is incomplete: cannot write '%s': %s", journal_path,
                         err->message);
}

static void add(enum kt_record_type type, const void *payload, size_t size)
{
    struct kt_error err;
    warn_if_failed(kt_journal_add(journal, type, payload, size, &err), &err);
}

static int open_journal(const char *path, int *fd, struct kt_journal **out, struct kt_error *err)
{
    if ((*fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
        return kt_fail_unavailable(err, "%s", strerror(errno));
    flock(*fd, LOCK_EX);
    int status = kt_journal_create(*fd, keep ? NULL : add_to_trace, NULL, out, err);
    if (status < 0)
        unlink(path);
    return status;
}

/* Replaces the journal with a trimmed copy. Rows worth a third of `keep` stay; with the records of
 * their results and GPU times, that comes to about half of `keep`. */
static int replace_journal(struct kt_error *err)
{
    char path[PATH_MAX];
    struct kt_journal *trimmed;
    struct kt_trim_point new_point = trim_point;
    int fd;
    if (kt_journal_flush(journal, err) < 0 || kt_path(path, err, "%s.part", journal_path) < 0 ||
        open_journal(path, &fd, &trimmed, err) < 0)
        return -1;
    if (kt_journal_add(trimmed, KT_RECORD_PROCESS, &process, sizeof(process), err) < 0 ||
        kt_trimming_copy(journal_fd, keep / 3, trimmed, &new_point, err) < 0 ||
        kt_journal_flush(trimmed, err) < 0 ||
        (rename(path, journal_path) < 0 && kt_fail_unavailable(err, "%s", strerror(errno)) < 0)) {
        unlink(path);
        kt_journal_close(trimmed);
        return -1;
    }
    lost_by_old_journals += kt_journal_lost(journal);
    kt_journal_close(journal);
    journal = trimmed;
    journal_fd = fd;
    trim_point = new_point;
    return 0;
}

static void trim_if_due(void)
{
    struct kt_error err;
    if (!keep || kt_journal_size(journal) < trim_at)
        return;
    follow_folder();
    if (replace_journal(&err) < 0)
        kt_recorder_warn("--keep cannot trim '%s': %s", journal_path, err.message);
    /* Names and live allocations are never dropped, and may exceed `keep` by themselves. The limit
     * then rises, or else every record would cause another trimming. */
    trim_at = kt_max(keep, kt_journal_size(journal) + keep / 4);
}

int kt_tracing_start(const struct kt_process *initial, uint64_t bytes_to_keep, struct kt_error *err)
{
    char path[PATH_MAX];
    if (kt_path(journal_path, err, "%s/" KT_JOURNAL_FILE, kt_recorder.folder) < 0 ||
        kt_path(path, err, "%s/" KT_TRACE_FILE, kt_recorder.folder) < 0 ||
        kt_atomic_file_begin(&output, path, err) < 0)
        return -1;
    keep = trim_at = bytes_to_keep;
    folder_fd = open(kt_recorder.folder, O_PATH | O_CLOEXEC);
    if (open_journal(journal_path, &journal_fd, &journal, err) < 0) {
        kt_atomic_file_end(&output, -1, err);
        return kt_error_wrap(err, "cannot write '%s'", journal_path);
    }
    if (kt_trace_builder_new(output.temporary, &builder, err) < 0) {
        unlink(journal_path);
        kt_atomic_file_end(&output, -1, err);
        return kt_error_wrap(err, "cannot write in '%s'", kt_recorder.folder);
    }
    process = *initial;
    add(KT_RECORD_PROCESS, &process, sizeof(process));
    kt_tracing_flush();
    return 0;
}

void kt_tracing_add(const struct kt_record *record)
{
    struct kt_error err;
    warn_if_failed(kt_trimming_add(&trim_point, journal, record, &err), &err);
    trim_if_due();
}

void kt_tracing_flush(void)
{
    const struct kt_channel *channel = kt_recorder.channel;
    struct kt_error err;
    for (; warnings_noted < channel->warning_count; warnings_noted++)
        add(KT_RECORD_NOTE, channel->warnings[warnings_noted],
            strlen(channel->warnings[warnings_noted]));
    uint64_t dropped = channel->dropped + lost_by_old_journals + kt_journal_lost(journal);
    if (dropped != process.dropped) {
        process.dropped = dropped;
        add(KT_RECORD_PROCESS, &process, sizeof(process));
    }
    warn_if_failed(kt_journal_flush(journal, &err), &err);
    trim_if_due();
}

void kt_tracing_finish(enum kt_ending ending, uint64_t time)
{
    struct kt_error err;
    kt_tracing_flush();
    /* The last record gets a small frame of its own, which has the best chance on a full disk. */
    process.dropped =
        kt_recorder.channel->dropped + lost_by_old_journals + kt_journal_lost(journal);
    process.ending = ending;
    process.ended = time;
    add(KT_RECORD_PROCESS, &process, sizeof(process));
    int status = kt_journal_flush(journal, &err);
    if (keep && status == 0)
        status = kt_journal_read(journal_fd, add_to_trace, NULL, &err);
    if (builder)
        end_builder(status, &err);
    kt_journal_close(journal);
}
