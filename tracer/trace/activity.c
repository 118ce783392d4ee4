/* CUPTI makes its buffer callbacks on any thread, and they may call neither the driver nor
 * kt_activity_flush().
 *
 * CUPTI withholds a whole buffer while one record in it is unfinished, and a forced flush loses the
 * times of all unfinished work for good. But each flush fills in the buffer up to the first
 * unfinished record, so this file reads that part while CUPTI still has the buffer. NVIDIA does not
 * document that behaviour. Where it does not hold, the times arrive later, with the buffer. */
#include "tracer/trace/activity.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tracer/capture/selector.h"
#include "tracer/core/link.h"
#include "tracer/core/own_kernels.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/registry/kernels.h"
#include "tracer/registry/streams.h"
#include "tracer/trace/subscription.h"

/* Changing buffers is costly for the launching thread. At this size a buffer rarely fills before
 * the housekeeping thread flushes it. */
#define BUFFER_SIZE (8 * KT_MIB)
#define WINDOW_SIZE (64 * KT_KIB)
#define RECORD_ROOM KT_KIB /* more than any record takes */
#define STALL (5 * KT_SECOND)
#define CLOCK_SLACK (3600 * KT_SECOND)

/* Later versions of these records only add members at the end. */
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;

/* CUpti_ActivityMemcpy6, which came with CUDA 12.8. */
#define FIRST_WITH_COPY_COUNT 26
struct batch_record {
    copy_record copy;
    uint64_t copy_count;
};

static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool running;
/* Buffers are reused, because a fresh one costs the launching thread page faults. */
static _Atomic(uint8_t *) spare_buffers[4];

/* How far a withheld buffer has been read. Records that start before `sent` have been sent, and
 * those that start before `seen` were seen to be finished. */
struct reading {
    size_t sent, seen;
    uint64_t stalled_since; /* 0 until a flush has withheld the buffer */
    bool forced;
};

/* The buffers that CUPTI holds. Filling a slot takes no lock, because a launching thread does it.
 * Call nothing of CUPTI under the lock, because CUPTI's callback takes it too. */
static pthread_mutex_t loans_lock = PTHREAD_MUTEX_INITIALIZER;
static struct loan {
    _Atomic(uint8_t *) buffer;
    uint64_t returns; /* counts returned buffers, to tell one in this slot from the next */
    struct reading reading;
} loans[8];
static uint64_t started;

struct batch {
    struct kt_times_record times[128];
    size_t count;
};

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    int saved_errno = errno;
    *buffer = NULL;
    for (size_t i = 0; !*buffer && i < KT_COUNT(spare_buffers); i++)
        *buffer = atomic_exchange(&spare_buffers[i], NULL);
    if (!*buffer)
        *buffer = calloc(1, BUFFER_SIZE);
    for (size_t i = 0; i < KT_COUNT(loans); i++)
        if (atomic_compare_exchange_strong(&loans[i].buffer, &(uint8_t *){ NULL }, *buffer))
            break;
    *size = *buffer ? BUFFER_SIZE : 0;
    *record_limit = 0;
    errno = saved_errno;
}

static enum kt_memory memory_of(unsigned kind)
{
    static const uint8_t kinds[] = {
        [CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = KT_MEMORY_PAGEABLE,
        [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = KT_MEMORY_PINNED,
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = KT_MEMORY_DEVICE,
        [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = KT_MEMORY_ARRAY,
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = KT_MEMORY_MANAGED,
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC] = KT_MEMORY_VARIABLE,
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC] = KT_MEMORY_VARIABLE,
    };
    return kind < sizeof(kinds) ? kinds[kind] : KT_MEMORY_NONE;
}

/* Makes a row for a kernel in the body of a conditional graph node. The GPU decides when such a
 * kernel runs, so it has no driver call and no launch number. */
static void record_unnumbered(const kernel_record *k)
{
    struct kt_kernel *kernel = kt_kernels_by_name(k->name);
    if (!kernel)
        return;
    struct kt_launch_row row = {
        .call = { .gpu_start = k->start,
                  .gpu_end = k->end,
                  .stream = k->streamId,
                  .context = k->contextId,
                  .device = k->deviceId },
        .kernel = kernel->index,
        .grid = { (uint32_t)k->gridX, (uint32_t)k->gridY, (uint32_t)k->gridZ },
        .block = { (uint32_t)k->blockX, (uint32_t)k->blockY, (uint32_t)k->blockZ },
        .shared_bytes = (uint32_t)k->dynamicSharedMemory,
    };
    kt_link_lock();
    if (kt_selector_wants_kernel(kernel->name_entry) && kt_selector_names_kernels())
        kt_warn_under_link_lock("%.200s runs in the body of a conditional graph node, where it is "
                                "traced but cannot be captured",
                                kernel->name_entry->name.bare);
    kt_kernel_announce(kernel);
    kt_link_put(KT_RECORD_LAUNCH, &row, sizeof(row));
    kt_link_unlock();
}

#define TIMES_OF(record, what)                                                                     \
    .start = (record)->start, .end = (record)->end, .correlation = (record)->correlationId,        \
    .stream = (record)->streamId, .work = (what)
#define COPY_TIMES(record)                                                                         \
    (struct kt_times_record)                                                                       \
    {                                                                                              \
        TIMES_OF(record, KT_WORK_COPY), .signature = (record)->bytes,                              \
                                        .memory = memory_of((record)->dstKind),                    \
                                        .source_memory = memory_of((record)->srcKind)              \
    }

static bool kernel_times(const kernel_record *k, struct kt_times_record *times)
{
    if (!k->name || kt_is_own_kernel(k->name))
        return false;
    if (!k->correlationId && k->graphNodeId) {
        record_unnumbered(k);
        return false;
    }
    uint32_t grid[3] = { (uint32_t)k->gridX, (uint32_t)k->gridY, (uint32_t)k->gridZ };
    *times = (struct kt_times_record){ TIMES_OF(k, KT_WORK_KERNEL),
                                       .signature = kt_kernel_signature(
                                           kt_hash(k->name, strlen(k->name)), grid) };
    return true;
}

static uint32_t copies_in(const CUpti_Activity *record)
{
    return kt_cupti.version < FIRST_WITH_COPY_COUNT
               ? 1
               : (uint32_t)((const struct batch_record *)record)->copy_count;
}

static bool times_of(const CUpti_Activity *record, struct kt_times_record *times)
{
    const CUpti_ActivityMemset4 *set = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return kernel_times((const void *)record, times);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        *times = COPY_TIMES((const copy_record *)record);
        times->copies = copies_in(record);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        *times = COPY_TIMES((const CUpti_ActivityMemcpyPtoP4 *)record);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        *times = (struct kt_times_record){ TIMES_OF(set, KT_WORK_MEMSET), .signature = set->bytes,
                                           .memory = memory_of(set->memoryKind) };
        return true;
    default:
        return false;
    }
}

static void send_batch(struct batch *batch)
{
    if (batch->count)
        kt_link_send(KT_RECORD_TIMES, batch->times, batch->count * sizeof(*batch->times));
    batch->count = 0;
}

static void add_to_batch(struct batch *batch, const CUpti_Activity *record)
{
    if (times_of(record, &batch->times[batch->count]))
        batch->count++;
    if (batch->count == KT_COUNT(batch->times))
        send_batch(batch);
}

static bool is_finished(const CUpti_Activity *record, uint64_t now)
{
    const kernel_record *k = (const void *)record;
    _Static_assert(offsetof(kernel_record, end) == offsetof(copy_record, end) &&
                       offsetof(kernel_record, end) == offsetof(CUpti_ActivityMemcpyPtoP4, end) &&
                       offsetof(kernel_record, end) == offsetof(CUpti_ActivityMemset4, end),
                   "all kinds have their times in one place");
    return k->start + CLOCK_SLACK >= started && k->start <= k->end && k->end <= now + CLOCK_SLACK;
}

/* A copy of part of a buffer, from the start of a record on. */
struct window {
    size_t start, size;
    _Alignas(8) uint8_t bytes[WINDOW_SIZE + RECORD_ROOM];
};

static bool fill_window(struct window *window, uint8_t *buffer, size_t start)
{
    window->start = start;
    window->size = kt_min(sizeof(window->bytes), BUFFER_SIZE - start);
    /* A profiler that takes over CUPTI's callbacks may be handed the buffer, and free it.
     * process_vm_readv() then fails, where a plain read would crash the application. */
    struct iovec to = { window->bytes, window->size }, from = { buffer + start, window->size };
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)window->size;
}

/* Steps to the next record. If it is finished, returns the value that `sent` or `seen` has just
 * after it, which is its offset in the buffer plus 1. Otherwise returns 0. */
static size_t next_finished(struct window *window, CUpti_Activity **record, uint64_t now)
{
    if (kt_subscription_next_record(window->bytes, window->size, record) != CUPTI_SUCCESS)
        return 0;
    size_t at = (size_t)((uint8_t *)*record - window->bytes);
    return at < WINDOW_SIZE && is_finished(*record, now) ? window->start + at + 1 : 0;
}

/* Sends the window's records that are new and start before `limit`. Returns false if CUPTI has
 * given the buffer back, because take_buffer() then sends them. */
static bool send_window(struct loan *loan, uint64_t returns, struct window *window, size_t limit,
                        size_t *end)
{
    uint64_t now = kt_wall_clock();
    size_t last = 0, place;
    for (CUpti_Activity *record = NULL; (place = next_finished(window, &record, now));) {
        *end = place;
        last = place <= limit ? place : last;
    }
    pthread_mutex_lock(&loans_lock);
    bool lent = loan->returns == returns;
    size_t sent = loan->reading.sent;
    if (lent)
        loan->reading.sent = kt_max(sent, last);
    pthread_mutex_unlock(&loans_lock);
    struct batch batch = { 0 };
    for (CUpti_Activity *record = NULL;
         lent && (place = next_finished(window, &record, now)) && place <= last;)
        if (place > sent)
            add_to_batch(&batch, record);
    send_batch(&batch);
    return lent;
}

/* Sends the finished records of a buffer that CUPTI still holds. Returns true, once, when the
 * buffer has made no progress for a long time. */
static bool read_in_place(struct loan *loan)
{
    static struct window window;
    pthread_mutex_lock(&loans_lock);
    uint8_t *buffer = loan->buffer;
    uint64_t returns = loan->returns;
    struct reading before = loan->reading;
    pthread_mutex_unlock(&loans_lock);
    if (!buffer)
        return false;

    /* Only records that an earlier pass saw are sent, because CUPTI may still be writing a record
     * when it is first seen. */
    size_t end = before.sent;
    for (size_t from = SIZE_MAX; before.stalled_since && from != end;) {
        from = end;
        if (!fill_window(&window, buffer, from ? from - 1 : 0) ||
            !send_window(loan, returns, &window, before.seen, &end))
            break;
    }

    uint64_t now = kt_steady_clock();
    bool moved = !before.stalled_since || end != before.seen, stalled = false;
    pthread_mutex_lock(&loans_lock);
    if (loan->returns == returns) {
        stalled = !moved && !before.forced && now - before.stalled_since >= STALL;
        loan->reading.seen = end;
        loan->reading.stalled_since = moved ? now : before.stalled_since;
        loan->reading.forced |= stalled;
    }
    pthread_mutex_unlock(&loans_lock);
    return stalled;
}

static void read_withheld_buffers(void)
{
    bool stalled = false;
    for (size_t i = 0; i < KT_COUNT(loans); i++)
        stalled |= read_in_place(&loans[i]);
    /* Only a forced flush shows what other streams have finished behind a kernel that hangs. */
    if (stalled && kt_streams_several())
        kt_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* Returns the offset before which the buffer's records have been sent. */
static size_t end_loan(const uint8_t *buffer)
{
    size_t sent = 0;
    pthread_mutex_lock(&loans_lock);
    for (struct loan *loan = loans; buffer && loan < loans + KT_COUNT(loans); loan++)
        if (loan->buffer == buffer) {
            sent = loan->reading.sent;
            loan->reading = (struct reading){ 0 };
            loan->returns++;
            loan->buffer = NULL;
        }
    pthread_mutex_unlock(&loans_lock);
    return sent;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    int saved_errno = errno;
    struct batch batch = { 0 };
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    (void)context, (void)stream, (void)size;
    size_t sent = end_loan(buffer);
    for (CUpti_Activity *record = NULL;
         kt_tracer.active && kt_subscription_next_record(buffer, used, &record) == CUPTI_SUCCESS;)
        if ((size_t)((uint8_t *)record - buffer) >= sent)
            add_to_batch(&batch, record);
    send_batch(&batch);
    if (buffer)
        memset(buffer, 0, used);
    for (size_t i = 0; buffer && i < KT_COUNT(spare_buffers); i++)
        buffer = atomic_exchange(&spare_buffers[i], buffer);
    free(buffer);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

int kt_activity_start(struct kt_error *err)
{
    /* Kernels are recorded as CONCURRENT_KERNEL, because the plain KERNEL kind would serialise
     * them. */
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMSET,
    };
    /* Unless it is told that buffers come zeroed, CUPTI clears each one on the launching thread. */
    kt_subscription_set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 1);
    /* A buffer for each thread would need more memory, and the times would arrive later. */
    kt_subscription_set_flag(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0);
    /* A buffer that is mapped later would come between the driver's blocks of addresses, and move
     * the application's allocations. A buffer takes no memory until it is used. */
    for (size_t i = 0; i < KT_COUNT(spare_buffers); i++)
        spare_buffers[i] = calloc(1, BUFFER_SIZE);
    /* The calls have the wall clock's times. Under WSL, CUPTI would otherwise use another clock. */
    if (kt_subscription_register_buffers(give_buffer, take_buffer, err) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(kinds); i++)
        if (kt_cupti_check(kt_subscription_enable_activity(kinds[i]), "cuptiActivityEnable", err) <
            0)
            return -1;
    started = kt_wall_clock();
    running = true;
    return 0;
}

/* With CUPTI 13.0, these records, those of other copies and a flush together make the first launch
 * of some graphs fault, as in JAX. They are therefore left off while there can be none. */
void kt_activity_time_peer_copies(void)
{
    static atomic_bool is_enabled;
    if (running && !atomic_exchange(&is_enabled, true))
        kt_subscription_enable_activity(CUPTI_ACTIVITY_KIND_MEMCPY2);
}

static void flush(bool last)
{
    pthread_mutex_lock(&flush_lock);
    if (running)
        kt_cupti.cuptiActivityFlushAll(last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    if (running && !last)
        read_withheld_buffers();
    if (last)
        running = false;
    pthread_mutex_unlock(&flush_lock);
}

void kt_activity_flush(void)
{
    flush(false);
}

void kt_activity_stop(void)
{
    flush(true);
}
