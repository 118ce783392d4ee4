#include "common/read/run_view.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/store/journal.h"
#include "common/util/log.h"
#include "common/util/map.h"

#define GRACE (400 * KT_MILLISECOND)
#define GRACE_AFTER_DEATH (10 * KT_SECOND)

/* Copies the journal's first record, which describes the process, and fails so that reading
 * stops. */
static int copy_process_record(void *process, const struct kt_record *record,
                               struct kt_error *unused)
{
    (void)unused;
    if (record->type == KT_RECORD_PROCESS && record->size == sizeof(struct kt_process))
        memcpy(process, record + 1, record->size);
    return -1;
}

/* Returns whether the application ran on this host and its process id is gone. From another PID
 * namespace this can be wrong, so it only lengthens a wait. */
static bool seems_dead(const char *folder)
{
    struct kt_process process = { 0 };
    struct kt_error ignored;
    char path[PATH_MAX], host[sizeof(process.host)] = "";
    int fd = kt_path(path, &ignored, "%s/" KT_JOURNAL_FILE, folder) < 0
                 ? -1
                 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    kt_journal_read(fd, copy_process_record, &process, &ignored);
    close(fd);
    gethostname(host, sizeof(host) - 1);
    return process.pid > 0 && strncmp(process.host, host, sizeof(host)) == 0 &&
           kill(process.pid, 0) < 0 && errno == ESRCH;
}

/* When the grace period began, or 0. All processes of a run share one period, and so do repeated
 * looks at a run, so that a live run with many ranks delays a command or the web UI only once. */
static _Thread_local uint64_t grace_start;

void kt_restart_recorder_grace(void)
{
    grace_start = 0;
}

void kt_await_recorder(const char *folder)
{
    /* A recorder needs a moment to notice a death that the application's parent has seen already.
     */
    if (!grace_start)
        grace_start = kt_steady_clock();
    while (kt_run_liveness(folder) == KT_PROCESS_RUNNING &&
           kt_steady_clock() - grace_start < (seems_dead(folder) ? GRACE_AFTER_DEATH : GRACE))
        kt_poll_pause(grace_start);
    bool logged = false;
    for (uint64_t start = kt_steady_clock(); kt_run_liveness(folder) == KT_PROCESS_FINISHING;
         kt_poll_pause(start))
        if (!logged && kt_steady_clock() - start > 2 * KT_SECOND) {
            kt_log("waiting for the recorder of '%s' to finish", folder);
            logged = true;
        }
}

static int add_process(struct kt_run_view *run, const char *folder, const char *trace,
                       struct kt_error *err)
{
    char resolved[PATH_MAX];
    struct kt_process_view *process = KT_PUSH(*run);
    if (!process || !(process->folder = strdup(folder)) || !(process->trace = strdup(trace)) ||
        !(process->name = strdup(basename(realpath(folder, resolved) ? resolved : folder))))
        return kt_no_memory(err);
    kt_await_recorder(folder);
    process->running = kt_run_liveness(folder) != KT_PROCESS_OVER;
    if (kt_run_recordings(folder, &process->recordings, err) < 0)
        return -1;
    return kt_run_captures(folder, &process->captures, err);
}

static int open_view(struct kt_run_view *run, const char *given, bool wants_all,
                     struct kt_error *err)
{
    char path[PATH_MAX], folder[PATH_MAX];
    struct kt_strlist names = { 0 };
    size_t length = strlen(given);
    *run = (struct kt_run_view){ 0 };
    while (length > 1 && given[length - 1] == '/')
        length--;
    if (kt_path(path, err, "%.*s", (int)length, given) < 0)
        return -1;
    if (access(path, R_OK) < 0)
        return kt_fail(err, "cannot read '%s': %s", path, strerror(errno));
    if (!kt_is_folder(path))
        return kt_folder_of(path, folder, err) < 0 ? -1 : add_process(run, folder, path, err);
    if (kt_run_is_process(path))
        return add_process(run, path, path, err);
    int status = kt_run_processes(path, &names, err);
    KT_EACH (name, names)
        if (status == 0 && (status = kt_path(folder, err, "%s/%s", path, *name)) == 0 &&
            (wants_all || kt_run_is_own_process(folder)))
            status = add_process(run, folder, folder, err);
    kt_strlist_free(&names);
    if (status == 0 && !run->count && kt_run_has_captures(path))
        return add_process(run, path, path, err);
    if (status == 0 && !run->count)
        return kt_fail(err, "'%s' is not a run: no folder in it holds a trace, or none yet", path);
    return status;
}

int kt_run_view_open(struct kt_run_view *run, const char *path, struct kt_error *err)
{
    return open_view(run, path, true, err);
}

int kt_run_view_open_own(struct kt_run_view *run, const char *path, struct kt_error *err)
{
    return open_view(run, path, false, err);
}

void kt_run_view_close(struct kt_run_view *run)
{
    KT_EACH (process, *run) {
        free(process->name);
        free(process->folder);
        free(process->trace);
        kt_strlist_free(&process->captures);
        kt_strlist_free(&process->recordings);
    }
    free(run->items);
}

bool kt_run_view_pass_over(const struct kt_run_view *run, const struct kt_error *err)
{
    if (run->count < 2 || err->exit_code != KT_EXIT_BAD_INPUT)
        return false;
    kt_log("%s", err->message);
    return true;
}

static int by_id(const void *id, const void *name)
{
    return kt_order(*(const uint64_t *)id, kt_run_capture_id(*(char *const *)name));
}

bool kt_process_capture(const struct kt_process_view *process, uint64_t id, char path[PATH_MAX])
{
    const struct kt_strlist *names = &process->captures;
    struct kt_error ignored;
    char **name =
        names->count ? bsearch(&id, names->items, names->count, sizeof(*name), by_id) : NULL;
    return name &&
           kt_path(path, &ignored, "%s/" KT_CAPTURES_FOLDER "/%s", process->folder, *name) == 0;
}

int kt_process_recording(const struct kt_process_view *process, const char *name,
                         char path[PATH_MAX], struct kt_error *err)
{
    return kt_path(path, err, "%s/" KT_RECORDINGS_FOLDER "/%s", process->folder, name);
}

void kt_process_warn(const struct kt_process_view *process, const struct kt_trace *trace,
                     bool notes)
{
    const struct kt_trace_index *index = kt_trace_index(trace);
    const struct kt_process *p = &index->process;
    KT_EACH (note, index->notes)
        if (notes)
            kt_log("warning: %s: %s", process->name, *note);
    if (process->running)
        kt_log("%s is still running; this is its trace so far", process->name);
    else if (p->ending == KT_ENDING_UNKNOWN)
        kt_log("warning: %s is incomplete: recording stopped after launch %" PRIu64, process->name,
               kt_trace_launch_count(trace));
    if (p->dropped)
        kt_log("warning: %s is incomplete: %" PRIu64 " launches and events were dropped",
               process->name, p->dropped);
    if (p->untimed && !process->running && p->ending == KT_ENDING_EXITED)
        kt_log("note: %s: %" PRIu64 " %s no GPU times, because of a fault, an exit while they ran, "
               "or a profiler that took CUPTI's records",
               process->name, p->untimed, kt_plural(p->untimed, "launch has", "launches have"));
}

const struct kt_where *kt_launch_where(struct kt_trace *trace, const struct kt_launch_row *launch)
{
    static const struct kt_where unknown;
    static _Thread_local struct kt_error reported;
    struct kt_error err;
    const struct kt_where *where = kt_trace_where(trace, launch, &err);
    if (!where && strcmp(err.message, reported.message) != 0) {
        kt_log("warning: %s; some launches lack their lines and ranges", err.message);
        reported = err;
    }
    return where ? where : &unknown;
}

int kt_tally_kernels(const struct kt_trace *trace, struct kt_tallies *tallies, struct kt_error *err)
{
    const struct kt_trace_index *index = kt_trace_index(trace);
    struct kt_map indexes = { 0 }; /* by name: the index in the tallies, plus 1 */
    int status = 0;
    for (uint32_t i = 0; status == 0 && i < index->kernels.count; i++) {
        const struct kt_name *name = kt_trace_kernel_name(trace, i);
        struct kt_digest key = kt_hash_wide(name->mangled, strlen(name->mangled));
        struct kt_map_entry *entry = kt_map_put(&indexes, key.low, key.high);
        if (entry && !entry->number && KT_PUSH(*tallies)) {
            entry->number = tallies->count;
            tallies->items[entry->number - 1].name = name;
        }
        if (entry && entry->number)
            tallies->items[entry->number - 1].launches += index->kernels.items[i].launches;
        else
            status = kt_no_memory(err);
    }
    kt_map_clear(&indexes);
    return status;
}
