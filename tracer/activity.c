/* Buffer callbacks come on any thread, and may call neither the driver nor kt_activity_flush().
 *
 * CUPTI withholds a whole buffer while one record in it is unfinished, and a forced flush loses
 * that record's times for good. But each flush completes the finished records in place, and gives
 * them their kind only then, so they are read from the buffer while CUPTI still has it. This is not
 * documented: where it does not hold, the times come with the buffer. */
#include "tracer/activity.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/cupti_loader.h"
#include "common/sift.h"
#include "tracer/kernels.h"
#include "tracer/link.h"
#include "tracer/tracer.h"

/* Changing buffers is costly for the launching thread. At this size the timer usually does it. */
#define BUFFER_SIZE (8 * KT_MIB)
#define LEAST_RECORD_SIZE 64
#define WINDOW_SIZE (64 * KT_KIB)
#define CLOCK_SLACK (3600 * KT_SECOND)

/* Later versions of these records only add members at the end. */
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;

static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool running;
static _Atomic(uint8_t *)
    spare_buffers[4]; /* a fresh buffer costs the launching thread page faults */

enum mark { UNSEEN, SEEN, SENT };

/* Buffers that CUPTI has. Filling a slot takes no lock, because a launching thread does it. */
static pthread_mutex_t loans_lock = PTHREAD_MUTEX_INITIALIZER;
static struct loan {
    _Atomic(uint8_t *) buffer;
    bool withheld; /* by an earlier flush */
    bool returned; /* and being read by take_buffer() */
    uint8_t marks[BUFFER_SIZE / LEAST_RECORD_SIZE];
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

/* The body of a conditional graph node runs when the GPU says so. No call stands behind it. */
static void record_unnumbered(const kernel_record *k)
{
    struct kt_kernel *kernel = kt_kernels_by_name(k->name);
    if (!kernel)
        return;
    if (kernel->family->wanted && kt_tracer.options.kernel[0])
        kt_warn("%.200s runs in the body of a conditional graph node, where it is traced but "
                "cannot be captured",
                kernel->family->name.bare);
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
    /* ktrace's own kernel carries the correlation id of the launch that it captures. */
    if (!k->name || strcmp(k->name, KT_SIFT_KERNEL) == 0)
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
#if CUDA_VERSION >= 13000
    return (uint32_t)((const CUpti_ActivityMemcpy6 *)record)->copyCount;
#else
    (void)record;
    return 1;
#endif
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
    batch->count += times_of(record, &batch->times[batch->count]);
    if (batch->count == KT_COUNT(batch->times))
        send_batch(batch);
}

/* Unfinished records have no kind, and so no known size: each place where one could start is tried.
 * Nothing but a record's start has a kind and then two times of this run. */
static bool is_finished_record(const void *place, uint64_t now)
{
    const kernel_record *k = place;
    _Static_assert(offsetof(kernel_record, end) == offsetof(copy_record, end) &&
                       offsetof(kernel_record, end) == offsetof(CUpti_ActivityMemcpyPtoP4, end) &&
                       offsetof(kernel_record, end) == offsetof(CUpti_ActivityMemset4, end),
                   "all kinds have their times in one place");
    return (k->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
            k->kind == CUPTI_ACTIVITY_KIND_MEMCPY || k->kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
            k->kind == CUPTI_ACTIVITY_KIND_MEMSET) &&
           k->start + CLOCK_SLACK >= started && k->start <= k->end && k->end <= now + CLOCK_SLACK;
}

static void read_in_place(struct loan *loan)
{
    static uint64_t window[(WINDOW_SIZE + 2 * sizeof(kernel_record)) / sizeof(uint64_t)];
    struct batch batch = { 0 };
    uint64_t now = kt_wall_clock();
    for (size_t start = 0; start < BUFFER_SIZE; start += WINDOW_SIZE) {
        /* A profiler that takes over CUPTI's callbacks may be handed this buffer, and free it. The
         * kernel's copy then fails, where a plain read would crash the application. */
        size_t size = kt_min(sizeof(window), BUFFER_SIZE - start);
        struct iovec to = { window, size }, from = { loan->buffer + start, size };
        if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != (ssize_t)size)
            break;
        memset((char *)window + size, 0, sizeof(window) - size);
        for (size_t at = 0; at < WINDOW_SIZE; at += sizeof(*window)) {
            const void *place = (const char *)window + at;
            if (!is_finished_record(place, now))
                continue;
            /* At first sight, another thread may still be writing it. */
            uint8_t *mark = &loan->marks[(start + at) / LEAST_RECORD_SIZE];
            if (*mark == SEEN)
                add_to_batch(&batch, place);
            *mark = *mark == UNSEEN ? SEEN : SENT;
        }
    }
    send_batch(&batch);
}

static void read_withheld_buffers(void)
{
    pthread_mutex_lock(&loans_lock);
    for (struct loan *loan = loans; loan < loans + KT_COUNT(loans); loan++) {
        if (!loan->buffer || loan->returned)
            continue;
        if (loan->withheld)
            read_in_place(loan);
        loan->withheld = true;
    }
    pthread_mutex_unlock(&loans_lock);
}

/* NULL for a buffer that found no slot. */
static struct loan *recall_loan(const uint8_t *buffer)
{
    struct loan *loan = NULL;
    pthread_mutex_lock(&loans_lock);
    for (size_t i = 0; buffer && i < KT_COUNT(loans); i++)
        if (loans[i].buffer == buffer)
            loan = &loans[i];
    if (loan)
        loan->returned = true;
    pthread_mutex_unlock(&loans_lock);
    return loan;
}

static void end_loan(struct loan *loan)
{
    pthread_mutex_lock(&loans_lock);
    if (loan->withheld)
        memset(loan->marks, UNSEEN, sizeof(loan->marks));
    loan->withheld = loan->returned = false;
    loan->buffer = NULL;
    pthread_mutex_unlock(&loans_lock);
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    int saved_errno = errno;
    struct batch batch = { 0 };
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    (void)context, (void)stream, (void)size;
    struct loan *loan = recall_loan(buffer);
    for (CUpti_Activity *record = NULL;
         kt_tracer.active &&
         kt_cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        if (!loan || loan->marks[((uint8_t *)record - buffer) / LEAST_RECORD_SIZE] != SENT)
            add_to_batch(&batch, record);
    send_batch(&batch);
    if (loan)
        end_loan(loan);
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
    /* CONCURRENT_KERNEL, because KERNEL would serialise the GPU. */
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2,
        CUPTI_ACTIVITY_KIND_MEMSET,
    };
    /* Otherwise CUPTI clears each buffer on the launching thread. */
    kt_cupti.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                                       &(size_t){ 1 }, &(uint8_t){ 1 });
    /* A buffer for each thread would multiply the memory, and how late the times arrive. */
    kt_cupti.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER,
                                       &(size_t){ 1 }, &(uint8_t){ 0 });
    if (KT_CUPTI(err, cuptiActivityRegisterCallbacks, give_buffer, take_buffer) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(kinds); i++)
        if (KT_CUPTI(err, cuptiActivityEnable, kinds[i]) < 0)
            return -1;
    started = kt_wall_clock();
    running = true;
    return 0;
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
