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
#include "common/store/trace_snapshot.h"
#include "common/util/files.h"
#include "tracer/recorder/recorder.h"
#include "tracer/recorder/trimming.h"

/* The journal is compacted whenever it has grown by this much, which is all that a reader of a live
 * run has to build. */
#define COMPACTING_PERIOD (16 * KT_MIB)

struct kt_tracing {
    const char *folder;
    struct kt_process process;
    struct kt_journal *journal;
    char journal_path[PATH_MAX];
    int journal_fd;
    int folder_fd;           /* leads to the process's folder even after that has been moved */
    unsigned warnings_noted; /* the first of the recorder's warnings that the journal still needs */
    uint64_t dropped_before; /* rows that the library dropped before this trace began */
    uint64_t lost_by_old_journals; /* rows lost before the latest trimming */

    /* The journal is replaced whenever it reaches `trim_at` bytes: by a compacted one, or with
     * --keep by a trimmed one. Rows cannot be removed from trace.h5, so with --keep that file is
     * built only at the end. */
    uint64_t keep, trim_at;
    struct kt_trim_point trim_point;
    int blocks_fd;     /* -1 until the journal is first compacted */
    bool is_replacing; /* so the records that are stored are not new */

    struct kt_atomic_file output;
    struct kt_trace_builder *builder; /* NULL after a failure; the journal then stays */
};

static void move_path(char path[PATH_MAX], const char *folder)
{
    char moved[PATH_MAX];
    if (kt_path(moved, &(struct kt_error){ 0 }, "%s/%s", folder, basename(path)) == 0)
        memcpy(path, moved, strlen(moved) + 1);
}

/* The journal and the partial trace.h5 are open, so they move with a run that is renamed while it
 * is recorded. This points their paths to the new place. Returns false if they were deleted. */
static bool follow_folder(struct kt_tracing *t)
{
    char link[64], folder[PATH_MAX];
    struct stat info;
    if (access(t->journal_path, F_OK) == 0)
        return true;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", t->folder_fd);
    if (!realpath(link, folder))
        return fstat(t->journal_fd, &info) < 0 || info.st_nlink > 0;
    move_path(t->journal_path, folder);
    move_path(t->output.path, folder);
    move_path(t->output.temporary, folder);
    return true;
}

static void remove_journal(const struct kt_tracing *t)
{
    unlink(t->journal_path);
    unlinkat(t->folder_fd, KT_BLOCKS_FILE, 0);
}

static void end_builder(struct kt_tracing *t, int status, struct kt_error *err)
{
    if (t->builder)
        status = kt_trace_builder_finish(t->builder, status, err);
    t->builder = NULL;
    if (!follow_folder(t))
        kt_recorder_warn("the trace is lost, because '%s' was deleted", t->folder);
    else if (kt_atomic_file_end(&t->output, status, err) == 0)
        remove_journal(t);
    else
        kt_recorder_warn("cannot write '%s': %s; readers will use the journal", t->output.path,
                         err->message);
}

static int add_to_trace(void *opaque, const struct kt_record *record, struct kt_error *err)
{
    struct kt_tracing *t = opaque;
    if (t->keep)
        kt_recorder_heartbeat();
    if (t->builder && !t->is_replacing && kt_trace_builder_add(t->builder, record, err) < 0)
        end_builder(t, -1, err);
    return 0;
}

static void warn_if_failed(struct kt_tracing *t, int status, const struct kt_error *err)
{
    if (status < 0)
        kt_recorder_warn("the trace is incomplete: cannot write '%s': %s", t->journal_path,
                         err->message);
}

static void add(struct kt_tracing *t, enum kt_record_type type, const void *payload, size_t size)
{
    struct kt_error err;
    warn_if_failed(t, kt_journal_add(t->journal, type, payload, size, &err), &err);
}

static int open_journal(struct kt_tracing *t, const char *path, int *fd, struct kt_journal **out,
                        struct kt_error *err)
{
    if ((*fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
        return kt_fail_unavailable(err, "%s", strerror(errno));
    flock(*fd, LOCK_EX);
    int status = kt_journal_create(*fd, t->keep ? NULL : add_to_trace, t, out, err);
    if (status < 0)
        unlink(path);
    return status;
}

static int compact(struct kt_tracing *t, struct kt_journal *to, struct kt_error *err)
{
    if (t->blocks_fd < 0 &&
        (t->blocks_fd =
             openat(t->folder_fd, KT_BLOCKS_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
        return kt_fail_unavailable(err, "%s", strerror(errno));
    if (kt_trimming_copy_without_rows(t->journal_fd, to, err) < 0)
        return -1;
    return kt_trace_snapshot_write(t->builder, t->blocks_fd, to, err);
}

/* With --keep, rows worth a third of its size stay; with the records of their results and GPU
 * times, that comes to about half of it. */
static int replace_journal(struct kt_tracing *t, struct kt_error *err)
{
    char path[PATH_MAX];
    struct kt_journal *trimmed;
    struct kt_trim_point new_point = t->trim_point;
    int fd;
    if (kt_path(path, err, "%s.part", t->journal_path) < 0 ||
        open_journal(t, path, &fd, &trimmed, err) < 0)
        return -1;
    if (kt_journal_add(trimmed, KT_RECORD_PROCESS, &t->process, sizeof(t->process), err) < 0 ||
        (t->keep ? kt_trimming_copy(t->journal_fd, t->keep / 3, trimmed, &new_point, err)
                 : compact(t, trimmed, err)) < 0 ||
        kt_journal_flush(trimmed, err) < 0 ||
        (rename(path, t->journal_path) < 0 &&
         kt_fail_unavailable(err, "%s", strerror(errno)) < 0)) {
        unlink(path);
        kt_journal_close(trimmed);
        return -1;
    }
    t->lost_by_old_journals += kt_journal_lost(t->journal);
    kt_journal_close(t->journal);
    t->journal = trimmed;
    t->journal_fd = fd;
    t->trim_point = new_point;
    return 0;
}

static void trim_if_due(struct kt_tracing *t)
{
    struct kt_error err;
    if (kt_journal_size(t->journal) < t->trim_at)
        return;
    follow_folder(t);
    int status = kt_journal_flush(t->journal, &err);
    warn_if_failed(t, status, &err);
    t->is_replacing = true;
    if (status == 0 && (t->keep || t->builder))
        status = replace_journal(t, &err);
    t->is_replacing = false;
    /* A journal that cannot be compacted is still whole, so that needs no warning. */
    if (t->keep && status < 0)
        kt_recorder_warn("--keep cannot trim '%s': %s", t->journal_path, err.message);
    /* Names and live allocations are never dropped, and may exceed `keep` by themselves. The limit
     * then rises, or else every record would cause another trimming. */
    uint64_t size = kt_journal_size(t->journal);
    t->trim_at = t->keep ? kt_max(t->keep, size + t->keep / 4)
                         : size + (status < 0 ? size : COMPACTING_PERIOD);
}

static int open_files(struct kt_tracing *t, struct kt_error *err)
{
    char path[PATH_MAX];
    if (kt_path(t->journal_path, err, "%s/" KT_JOURNAL_FILE, t->folder) < 0 ||
        kt_path(path, err, "%s/" KT_TRACE_FILE, t->folder) < 0 ||
        kt_atomic_file_begin(&t->output, path, err) < 0)
        return -1;
    if (open_journal(t, t->journal_path, &t->journal_fd, &t->journal, err) < 0) {
        kt_atomic_file_end(&t->output, -1, err);
        return kt_error_wrap(err, "cannot write '%s'", t->journal_path);
    }
    if (kt_trace_builder_new(t->output.temporary, &t->builder, err) < 0) {
        unlink(t->journal_path);
        kt_journal_close(t->journal);
        kt_atomic_file_end(&t->output, -1, err);
        return kt_error_wrap(err, "cannot write in '%s'", t->folder);
    }
    return 0;
}

int kt_tracing_start(const char *folder, const struct kt_process *process, uint64_t bytes_to_keep,
                     struct kt_tracing **out, struct kt_error *err)
{
    struct kt_tracing *t = malloc(sizeof(*t));
    if (!t)
        return kt_no_memory(err);
    *t = (struct kt_tracing){ .folder = folder,
                              .process = *process,
                              .warnings_noted = kt_recorder.channel->warning_count,
                              .dropped_before = kt_recorder.channel->dropped,
                              .keep = bytes_to_keep,
                              .trim_at = bytes_to_keep ? bytes_to_keep : COMPACTING_PERIOD,
                              .blocks_fd = -1 };
    if (open_files(t, err) < 0) {
        free(t);
        return -1;
    }
    t->folder_fd = open(folder, O_PATH | O_CLOEXEC);
    add(t, KT_RECORD_PROCESS, &t->process, sizeof(t->process));
    kt_tracing_flush(t);
    *out = t;
    return 0;
}

static uint64_t count_dropped(const struct kt_tracing *t)
{
    return kt_recorder.channel->dropped - t->dropped_before + t->lost_by_old_journals +
           kt_journal_lost(t->journal);
}

void kt_tracing_add(struct kt_tracing *t, const struct kt_record *record)
{
    struct kt_error err;
    warn_if_failed(t, kt_trimming_add(&t->trim_point, t->journal, record, &err), &err);
    trim_if_due(t);
}

void kt_tracing_flush(struct kt_tracing *t)
{
    const struct kt_channel *channel = kt_recorder.channel;
    struct kt_error err;
    for (; t->warnings_noted < channel->warning_count; t->warnings_noted++)
        add(t, KT_RECORD_NOTE, channel->warnings[t->warnings_noted],
            strlen(channel->warnings[t->warnings_noted]));
    uint64_t dropped = count_dropped(t);
    if (dropped != t->process.dropped) {
        t->process.dropped = dropped;
        add(t, KT_RECORD_PROCESS, &t->process, sizeof(t->process));
    }
    warn_if_failed(t, kt_journal_flush(t->journal, &err), &err);
    trim_if_due(t);
}

void kt_tracing_finish(struct kt_tracing *t, enum kt_ending ending, uint64_t time)
{
    struct kt_error err;
    kt_tracing_flush(t);
    /* The last record gets a small frame of its own, which has the best chance on a full disk. */
    t->process.dropped = count_dropped(t);
    t->process.ending = ending;
    t->process.ended = time;
    add(t, KT_RECORD_PROCESS, &t->process, sizeof(t->process));
    int status = kt_journal_flush(t->journal, &err);
    if (t->keep && status == 0)
        status = kt_journal_read(t->journal_fd, add_to_trace, t, &err);
    if (t->builder)
        end_builder(t, status, &err);
    kt_journal_close(t->journal);
    if (t->blocks_fd >= 0)
        close(t->blocks_fd);
    close(t->folder_fd);
    free(t);
}
