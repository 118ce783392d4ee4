/* ktrace-recorder: reads the ring until the application ends, and then completes the run's files.
 *
 * The recorder starts with every signal blocked and keeps them blocked, so that a launcher that
 * signals the whole job does not cut the files short. */
#include <errno.h>
#include <fcntl.h>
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
#include "tracer/recorder/block_runs.h"
#include "tracer/recorder/capture_where.h"
#include "tracer/recorder/fingerprints.h"
#include "tracer/recorder/launch_sites.h"
#include "tracer/recorder/recorded_events.h"
#include "tracer/recorder/recorder.h"

#define IDLE_WAIT (10 * KT_MILLISECOND)
#define FLUSH_PERIOD (100 * KT_MILLISECOND)

static atomic_bool application_gone;
static struct kt_options options;
/* The folder in the run that the options name. On standby there is none, and it is never opened. */
static struct kt_process_folder own = { .fd = -1 };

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

/* The application holds this robust mutex for life, so locking it waits for the application to
 * end, however that happens. */
static void *watch_application(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&kt_recorder.channel->application_alive);
    flock(own.fd, LOCK_UN); /* readers now wait for the recorder to finish */
    application_gone = true;
    kt_channel_wake(kt_recorder.channel);
    return NULL;
}

static int leave_mark(const char *name, struct kt_error *err)
{
    int fd = openat(own.fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return kt_fail_unavailable(err, "cannot write in '%s': %s", own.path, strerror(errno));
    return close(fd);
}

/* `ktrace arm` renames the file `paused` to `arming`. Removing that file acknowledges it. */
static void check_for_arming(void)
{
    if (!kt_recorder.channel->paused || faccessat(own.fd, KT_ARMING_FILE, F_OK, 0) < 0)
        return;
    kt_recorder.channel->paused = false;
    unlinkat(own.fd, KT_ARMING_FILE, 0);
}

static int open_own_run(struct kt_error *err)
{
    struct kt_channel *channel = kt_recorder.channel;
    struct kt_job job = kt_job_of(channel->pid);
    if (kt_run_claim(&options, &job, channel->run, err) < 0 ||
        kt_process_folder_open(&own, channel->run, kt_options_want_timing(&options), options.keep,
                               err) < 0)
        return -1;
    kt_process_folder_take_captures(&own);
    kt_recorder.keeps_snapshot = options.on_fault;
    kt_recorder.saves_blocks = kt_options_want_blocks(&options);
    if (channel->pool_size && options.check && leave_mark(KT_UNCHECKED_FILE, err) < 0)
        return -1;
    channel->paused = channel->pool_size && options.paused;
    return channel->paused ? leave_mark(KT_PAUSED_FILE, err) : 0;
}

static int start(struct kt_error *err)
{
    const struct kt_channel *channel = kt_recorder.channel;
    pthread_t watcher;
    kt_options_from_environment(&options, NULL);
    kt_run_set_privacy(options.share);
    if ((!channel->standby && open_own_run(err) < 0) ||
        (channel->pool_size &&
         kt_block_runs_start(&own, !kt_options_share_chunks(&options), err) < 0))
        return -1;
    if (pthread_create(&watcher, NULL, watch_application, NULL) || pthread_detach(watcher))
        return kt_fail_unavailable(err, "the recorder cannot start a thread");
    return 0;
}

static void flush_traces(void)
{
    if (own.trace)
        kt_tracing_flush(own.trace);
    kt_block_runs_flush();
}

static void handle(const struct kt_record *record)
{
    if (kt_recorder.channel->pool_size)
        kt_capture_where_follow(record);
    if (kt_recorder.channel->pool_size && kt_recorded_events_follow(record))
        return;
    if (record->type < KT_RECORD_TRANSIENT && own.trace)
        kt_tracing_add(own.trace, record);
    if (record->type < KT_RECORD_TRANSIENT)
        kt_block_runs_trace(record);
    else if (record->type == KT_RECORD_BLOCK)
        kt_block_runs_switch((const void *)(record + 1));
    else if (record->type == KT_RECORD_FINGERPRINT)
        kt_fingerprints_add(record);
    else
        kt_block_runs_add_capture(record);
}

/* Handles a limited number of records, so that a busy application cannot keep the journal from
 * being flushed. Returns whether the ring is empty. */
static bool read_some(void)
{
    struct kt_channel *channel = kt_recorder.channel;
    bool names_launches = kt_options_want_launch_sites(&options);
    for (int i = 0; i < 4096; i++) {
        const struct kt_record *record = kt_channel_peek(channel);
        if (!record)
            return true;
        if (!names_launches || kt_launch_sites_follow((struct kt_record *)record, &options, handle))
            handle(record);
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
            flush_traces();
            check_for_arming();
            next_flush = kt_steady_clock() + FLUSH_PERIOD;
        }
        if (empty)
            kt_channel_sleep(channel, IDLE_WAIT);
    }
}

static void finish(enum kt_ending ending)
{
    uint64_t ended = kt_wall_clock();
    unlinkat(own.fd, KT_PAUSED_FILE, 0);
    check_for_arming();
    flush_traces();
    kt_block_runs_finish(ending, ended);
    kt_fingerprints_finish();
    if (own.trace)
        kt_process_folder_finish(&own, ending, ended);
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
    enum kt_ending ending = KT_ENDING_UNTRACED;
    if (start(&err) == 0) {
        channel->state = KT_RECORDER_READY;
        record();
        ending = channel->ending ? channel->ending : KT_ENDING_DIED;
    } else {
        kt_recorder_warn("%s", err.message);
    }
    finish(ending);
    kt_run_release();
    channel->state = KT_RECORDER_DONE;
    return 0;
}
