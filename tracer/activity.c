/* Buffer callbacks come on any thread, and may call neither the driver nor kt_activity_flush(). */
#include "tracer/activity.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/cupti_loader.h"
#include "common/sift.h"
#include "tracer/kernels.h"
#include "tracer/link.h"
#include "tracer/tracer.h"

/* Changing buffers is costly for the launching thread. At this size the timer usually does it. */
#define BUFFER_SIZE (8 * KT_MIB)

/* Later versions of these records only add members at the end. */
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;

static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool running;
static _Atomic(uint8_t *)
    spare_buffers[4]; /* a fresh buffer costs the launching thread page faults */

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    int saved_errno = errno;
    *buffer = NULL;
    for (size_t i = 0; !*buffer && i < KT_COUNT(spare_buffers); i++)
        *buffer = atomic_exchange(&spare_buffers[i], NULL);
    if (!*buffer)
        *buffer = calloc(1, BUFFER_SIZE);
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

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    int saved_errno = errno;
    struct kt_times_record batch[128];
    size_t count = 0;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL; kt_tracer.active;) {
        bool more = kt_cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;
        count += more && times_of(record, &batch[count]);
        if (count == KT_COUNT(batch) || (count && !more)) {
            kt_link_send(KT_RECORD_TIMES, batch, count * sizeof(*batch));
            count = 0;
        }
        if (!more)
            break;
    }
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
    running = true;
    return 0;
}

static void flush(bool last)
{
    pthread_mutex_lock(&flush_lock);
    if (running)
        kt_cupti.cuptiActivityFlushAll(last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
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
