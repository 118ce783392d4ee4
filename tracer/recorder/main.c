/* ktrace-recorder: reads the ring until the application ends, and then completes the run's files.
 *
 * The recorder starts with every signal blocked and keeps them blocked, so that a launcher that
 * signals the whole job does not cut the files short. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/config/environment.h"
#include "common/config/run_folder.h"
#include "common/format/run_layout.h"
#include "common/util/log.h"
#include "tracer/recorder/capture_where.h"
#include "tracer/recorder/captures.h"
#include "tracer/recorder/fingerprints.h"
#include "tracer/recorder/recorder.h"
#include "tracer/recorder/tracing.h"

#define IDLE_WAIT (10 * KT_MILLISECOND)
#define FLUSH_PERIOD (100 * KT_MILLISECOND)

static atomic_bool application_gone;

static int map_channel(void)
{
    struct stat info;
    if (fstat(KT_CHANNEL_FD, &info) < 0 || (uint64_t)info.st_size < KT_POOL_OFFSET)
        return -1;
    unsigned char *memory =
        mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, KT_CHANNEL_FD, 0);
    if (memory == MAP_FAILED)
        return -1;
    kt_recorder.channel = (struct kt_channel *)(void *)memory;
    kt_recorder.pool = memory + KT_POOL_OFFSET;
    return kt_recorder.channel->size == sizeof(struct kt_channel) ? 0 : -1;
}

static void describe_process(struct kt_process *process, const struct kt_options *options)
{
    char path[64];
    *process = (struct kt_process){ .started = kt_wall_clock(),
                                    .pid = kt_recorder.channel->pid,
                                    .rank = kt_job_rank(),
                                    .timing = !options->no_timing };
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
static int make_process_folder(const char *run, const struct kt_process *process,
                               struct kt_error *err)
{
    char name[128];
    snprintf(name, sizeof(name), "%.*s-%s%d", (int)strcspn(process->host, "./:"), process->host,
             process->rank < 0 ? "" : "rank", process->rank < 0 ? process->pid : process->rank);
    for (int n = 1;; n++) {
        if (kt_path(kt_recorder.folder, err, n > 1 ? "%s/%s.%d" : "%s/%s", run, name, n) < 0)
            return -1;
        if (mkdir(kt_recorder.folder, 0777) == 0)
            break;
        if (errno != EEXIST)
            return kt_fail_unavailable(err, "cannot write in '%s': %s", run, strerror(errno));
    }
    kt_recorder.folder_fd = open(kt_recorder.folder, O_RDONLY | O_CLOEXEC);
    flock(kt_recorder.folder_fd, LOCK_EX);
    return 0;
}

/* The application holds this robust mutex for life, so locking it waits for the application to
 * end, however that happens. */
static void *watch_application(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&kt_recorder.channel->application_alive);
    flock(kt_recorder.folder_fd, LOCK_UN); /* readers now wait for the recorder to finish */
    application_gone = true;
    sem_post(&kt_recorder.channel->doorbell);
    return NULL;
}

static int mark_as_paused(struct kt_error *err)
{
    int fd = openat(kt_recorder.folder_fd, KT_PAUSED_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return kt_fail_unavailable(err, "cannot write in '%s': %s", kt_recorder.folder,
                                   strerror(errno));
    kt_recorder.channel->paused = true;
    return close(fd);
}

/* `ktrace arm` renames the file `paused` to `arming`. Removing that file acknowledges it. */
static void check_for_arming(void)
{
    if (!kt_recorder.channel->paused ||
        faccessat(kt_recorder.folder_fd, KT_ARMING_FILE, F_OK, 0) < 0)
        return;
    kt_recorder.channel->paused = false;
    unlinkat(kt_recorder.folder_fd, KT_ARMING_FILE, 0);
}

static int start(struct kt_error *err)
{
    static struct kt_options options;
    struct kt_channel *channel = kt_recorder.channel;
    struct kt_process process;
    struct kt_job job = kt_job_of(channel->pid);
    pthread_t watcher;
    kt_options_from_environment(&options, NULL);
    kt_run_set_privacy(options.share);
    describe_process(&process, &options);
    if (kt_run_claim(&options, &job, channel->run, err) < 0 ||
        make_process_folder(channel->run, &process, err) < 0)
        return -1;
    channel->free_now = channel->free_at_start = kt_recorder_free_space();
    kt_recorder.keeps_snapshot = options.on_fault;
    if (channel->pool_size && kt_captures_start(!kt_options_share_chunks(&options), err) < 0)
        return -1;
    if (channel->pool_size && options.paused && mark_as_paused(err) < 0)
        return -1;
    if (pthread_create(&watcher, NULL, watch_application, NULL) || pthread_detach(watcher))
        return kt_fail_unavailable(err, "the recorder cannot start a thread");
    return kt_tracing_start(&process, options.keep, err);
}

static void wait_for_records(void)
{
    uint64_t wake = kt_steady_clock() + IDLE_WAIT;
    struct timespec until = { (time_t)(wake / KT_SECOND), (long)(wake % KT_SECOND) };
    sem_clockwait(&kt_recorder.channel->doorbell, CLOCK_MONOTONIC, &until);
}

/* Handles a limited number of records, so that a busy application cannot keep the journal from
 * being flushed. Returns whether the ring is empty. */
static bool read_some(void)
{
    struct kt_channel *channel = kt_recorder.channel;
    for (int i = 0; i < 4096; i++) {
        const struct kt_record *record = kt_channel_peek(channel);
        if (!record)
            return true;
        if (channel->pool_size)
            kt_capture_where_follow(record);
        if (record->type < KT_RECORD_TRANSIENT)
            kt_tracing_add(record);
        else if (record->type == KT_RECORD_FINGERPRINT)
            kt_fingerprints_add(record);
        else
            kt_captures_add(record);
        kt_channel_consume(channel, record);
    }
    return false;
}

static void record(void)
{
    struct kt_channel *channel = kt_recorder.channel;
    uint64_t next_flush = 0;
    for (;;) {
        /* This is checked before the ring is read. In the other order, records that the application
         * sent just before it ended would be missed. */
        bool ended = channel->ending || application_gone;
        uint64_t tail = channel->tail;
        bool empty = read_some();
        if (channel->tail != tail)
            kt_recorder_heartbeat();
        if (empty && ended)
            return;
        if (kt_steady_clock() >= next_flush) {
            kt_tracing_flush();
            channel->free_now = channel->pool_size ? kt_recorder_free_space() : 0;
            check_for_arming();
            next_flush = kt_steady_clock() + FLUSH_PERIOD;
        }
        if (empty)
            wait_for_records();
    }
}

int main(void)
{
    struct kt_error err;
    if (map_channel() < 0) {
        kt_log("ktrace-recorder is started by the libktrace.so of its own build, not by hand");
        return KT_EXIT_BAD_INPUT;
    }
    struct kt_channel *channel = kt_recorder.channel;
    pthread_mutex_lock(&channel->recorder_alive);
    if (start(&err) == 0) {
        channel->state = KT_RECORDER_READY;
        record();
        uint64_t ended = kt_wall_clock();
        unlinkat(kt_recorder.folder_fd, KT_PAUSED_FILE, 0);
        check_for_arming();
        kt_tracing_flush();
        if (channel->pool_size)
            kt_captures_finish();
        kt_fingerprints_finish();
        kt_tracing_finish(channel->ending ? channel->ending : KT_ENDING_DIED, ended);
    } else {
        kt_recorder_warn("%s", err.message);
        rmdir(kt_recorder.folder);
    }
    flock(kt_recorder.folder_fd, LOCK_UN);
    kt_run_release();
    channel->state = KT_RECORDER_DONE;
    return 0;
}
