#include "tracer/core/link.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "common/util/log.h"
#include "tracer/core/address_zone.h"
#include "tracer/core/locks.h"
#include "tracer/core/spawn.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"

#define POPULATE_WRITE 23 /* Linux 5.14's MADV_POPULATE_WRITE, which older headers lack */
#define TICK (200 * KT_MILLISECOND)
#define RING_TIMEOUT (2 * KT_SECOND)
#define START_TIMEOUT (20 * KT_SECOND)
#define CLOSE_TIMEOUT (30 * KT_SECOND)

KT_HOT_DATA static struct kt_channel *channel;
static void *pool;
static void (*on_tick)(void);
static sem_t thread_started;
KT_HOT_DATA static atomic_bool closed;

KT_HOT_DATA static uint64_t last_launch_id;
/* The recorder's heartbeat when a writer last gave up. Later writers do not wait until it changes.
 */
static uint64_t stuck_at = UINT64_MAX;

static void print_warnings(void)
{
    static atomic_uint printed;
    for (unsigned next = printed; next < channel->warning_count; next = printed)
        if (atomic_compare_exchange_strong(&printed, &next, next + 1))
            kt_log("warning: %s", channel->warnings[next]);
    if (channel->has_note && atomic_exchange(&channel->has_note, false))
        kt_log("note: %s", channel->note);
}

static void warn_of_death(void)
{
    if (kt_tracer.standby)
        kt_log("warning: the recorder died, so nothing more is captured");
    else
        kt_log("warning: the recorder died, so nothing more is traced; '%s' holds what came before",
               channel->run);
}

static bool recorder_runs(void)
{
    /* Testing the recorder's mutex holds it for a moment, and another thread could mistake that for
     * a live recorder. So a death is remembered once it is seen. */
    static atomic_bool dead;
    if (channel->state == KT_RECORDER_STARTING)
        return true;
    if (!dead &&
        (channel->state == KT_RECORDER_DONE || !kt_channel_is_held(&channel->recorder_alive))) {
        if (!atomic_exchange(&dead, true) && channel->state != KT_RECORDER_DONE)
            warn_of_death();
        kt_tracer.active = false;
    }
    return !dead;
}

/* The housekeeping thread never ends, so the recorder can take the release of its robust mutex as
 * the end of the process. */
static void *run_housekeeping(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&channel->application_alive);
    sem_post(&thread_started);
    for (bool populated = false; !closed;) {
        nanosleep(&(struct timespec){ .tv_nsec = TICK }, NULL);
        /* Populating the ring here spares a busy application the page faults of its first pass
         * through it. */
        if (!populated && channel->head > 64 * KT_KIB) {
            madvise(channel, sizeof(*channel),
                    POPULATE_WRITE); /* it starts on a page of any size */
            populated = true;
        }
        if (kt_tracer.active && recorder_runs()) {
            on_tick();
            print_warnings();
        }
    }
    for (;;)
        pause();
    return NULL;
}

static int start_thread(struct kt_error *err)
{
    pthread_t thread;
    sigset_t all, before;
    sem_init(&thread_started, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(&thread, NULL, run_housekeeping, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result)
        return kt_fail_unavailable(err, "cannot start a thread: %s", strerror(result));
    pthread_setname_np(thread, "ktrace");
    pthread_detach(thread);
    while (sem_wait(&thread_started) < 0)
        continue;
    return 0;
}

static int map_channel(int fd, uint64_t pool_size, struct kt_error *err)
{
    uint64_t size = KT_POOL_OFFSET + pool_size;
    struct rlimit limit;
    /* Growing the file past this limit would raise SIGXFSZ in the application. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return kt_fail_unavailable(
            err,
            "the limit on file size (ulimit -f) is under the %s of shared memory "
            "that ktrace needs",
            kt_size_text(size).text);
    char *memory = NULL;
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0)
        memory = kt_address_zone_map(size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    if (!memory || kt_channel_init((struct kt_channel *)(void *)memory, pool_size) < 0)
        return kt_fail_unavailable(err, "cannot make %s of shared memory: %s",
                                   kt_size_text(size).text, strerror(errno));
    madvise(memory, size, MADV_DONTDUMP);
    channel = (struct kt_channel *)(void *)memory;
    channel->takes_blocks = kt_tracer.takes_blocks;
    channel->standby = kt_tracer.standby;
    pool = memory + KT_POOL_OFFSET;
    return 0;
}

static int await_recorder(struct kt_error *err)
{
    struct kt_wait_timeout timeout = { 0 };
    while (channel->state == KT_RECORDER_STARTING)
        if (!kt_link_wait(&timeout, START_TIMEOUT) && channel->state == KT_RECORDER_STARTING)
            return kt_fail_unavailable(err,
                                       "the recorder did not start; 'ktrace doctor' may say why");
    return channel->state == KT_RECORDER_READY
               ? 0
               : kt_fail_unavailable(err, "%s", channel->warnings[0]);
}

int kt_link_open(uint64_t pool_size, void (*tick)(void), struct kt_error *err)
{
    /* A memfd does not count against /dev/shm, which is small in containers. The descriptor is
     * closed again, because applications close or reuse ones that they do not know. */
    int fd = memfd_create("ktrace", MFD_CLOEXEC);
    on_tick = tick;
    bool started = map_channel(fd, pool_size, err) == 0 && start_thread(err) == 0 &&
                   kt_spawn_recorder(fd, err) == 0;
    if (fd >= 0)
        close(fd);
    if (started && await_recorder(err) == 0)
        return 0;
    /* A recorder that starts after all must find that there is nothing to wait for. */
    if (channel)
        channel->ending = KT_ENDING_EXITED;
    closed = true;
    return -1;
}

bool kt_link_wait(struct kt_wait_timeout *timeout, uint64_t limit)
{
    uint64_t now = kt_steady_clock(), heartbeat = channel->heartbeat;
    if (!timeout->start) {
        timeout->start = timeout->since = now;
        kt_channel_wake(channel);
    }
    if (heartbeat != timeout->heartbeat)
        timeout->since = now;
    timeout->heartbeat = heartbeat;
    kt_poll_pause(timeout->start);
    return now - timeout->since < limit && recorder_runs();
}

bool kt_link_close(enum kt_ending ending, struct kt_link_totals *totals)
{
    kt_link_lock();
    closed = true;
    totals->launches = last_launch_id;
    kt_link_unlock();
    channel->ending = ending;
    struct kt_wait_timeout timeout = { 0 };
    while (channel->state != KT_RECORDER_DONE && kt_link_wait(&timeout, CLOSE_TIMEOUT))
        continue;
    print_warnings();
    if (channel->state != KT_RECORDER_DONE && recorder_runs())
        kt_log("warning: the recorder is stuck, so '%s' is not complete yet", channel->run);
    totals->captures = channel->captures;
    totals->run = channel->run;
    return channel->state == KT_RECORDER_DONE;
}

int kt_link_await_block(unsigned requests, struct kt_error *err)
{
    struct kt_wait_timeout timeout = { 0 };
    while (channel->block_answers != requests && kt_link_wait(&timeout, CLOSE_TIMEOUT))
        continue;
    print_warnings();
    if (channel->block_answers != requests)
        return kt_fail_unavailable(err, "the recorder does not respond");
    *err = channel->block_error;
    return err->exit_code == KT_EXIT_OK ? 0 : -1;
}

void kt_link_lock(void)
{
    /* A signal handler may have interrupted a half-written record, and no other can follow that. */
    if (KT_UNLIKELY(!kt_lock(KT_LOCK_LINK)))
        closed = true;
}

void kt_link_unlock(void)
{
    kt_unlock(KT_LOCK_LINK);
}

KT_RARE static void *await_room(enum kt_record_type type, size_t size)
{
    struct kt_wait_timeout timeout = { 0 };
    uint64_t limit =
        type < KT_RECORD_TRANSIENT ? RING_TIMEOUT : kt_max(RING_TIMEOUT, kt_tracer.options.wait);
    while (!closed && size <= KT_RECORD_LIMIT) {
        void *room = kt_channel_reserve(channel, type, size);
        if (room)
            return room;
        if (channel->heartbeat == stuck_at || !kt_link_wait(&timeout, limit)) {
            stuck_at = channel->heartbeat;
            break;
        }
    }
    /* Records that other threads make after the link has closed are not part of the trace, so they
     * do not count as dropped. */
    if (!closed && kt_record_is_row(type))
        kt_link_count_dropped(1);
    return NULL;
}

void *kt_link_reserve(enum kt_record_type type, size_t size)
{
    void *room = closed || size > KT_RECORD_LIMIT ? NULL : kt_channel_reserve(channel, type, size);
    return room ? room : await_room(type, size);
}

void kt_link_commit(size_t size)
{
    kt_channel_commit(channel, size);
}

bool kt_link_put(enum kt_record_type type, const void *payload, size_t size)
{
    void *room = kt_link_reserve(type, size);
    if (!room)
        return false;
    memcpy(room, payload, size);
    kt_link_commit(size);
    return true;
}

bool kt_link_send(enum kt_record_type type, const void *payload, size_t size)
{
    kt_link_lock();
    bool sent = kt_link_put(type, payload, size);
    kt_link_unlock();
    return sent;
}

uint64_t kt_link_next_launch_id(void)
{
    return ++last_launch_id;
}

uint64_t kt_link_last_launch_id(void)
{
    return last_launch_id;
}

void kt_link_count_dropped(uint64_t records)
{
    channel->dropped += records;
}

struct kt_channel *kt_link_channel(void)
{
    return channel;
}

void *kt_link_map_pool(void)
{
    uint64_t size = channel->pool_size;
    void *view = kt_address_zone_map(size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    /* With an old size of 0, mremap() maps the same pages again. */
    if (view && mremap(pool, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, view) == MAP_FAILED) {
        munmap(view, size);
        return NULL;
    }
    return view;
}
