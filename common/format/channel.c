#include "common/format/channel.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINE 64
#define PREFETCH_DISTANCE (8 * KT_KIB)
/* A core has only some sixteen loads under way, and a prefetch beyond those stalls it. */
#define PREFETCH_BURST (8 * LINE)

int kt_channel_init(struct kt_channel *channel, uint64_t pool_size)
{
    pthread_mutexattr_t robust;
    channel->size = sizeof(*channel);
    channel->pool_size = pool_size;
    channel->pid = getpid();
    if (pthread_mutexattr_init(&robust) ||
        pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED) ||
        pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST) ||
        pthread_mutex_init(&channel->application_alive, &robust) ||
        pthread_mutex_init(&channel->recorder_alive, &robust))
        return -1;
    return 0;
}

void kt_channel_sleep(struct kt_channel *channel, uint64_t limit)
{
    struct timespec timeout = { (time_t)(limit / KT_SECOND), (long)(limit % KT_SECOND) };
    syscall(SYS_futex, &channel->doorbell, FUTEX_WAIT, 0, &timeout, NULL, 0);
    /* Unlike a store, an exchange also shows this thread what was written before the wake. */
    atomic_exchange(&channel->doorbell, 0);
}

void kt_channel_wake(struct kt_channel *channel)
{
    if (!atomic_exchange(&channel->doorbell, 1))
        syscall(SYS_futex, &channel->doorbell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static struct kt_record *record_at(struct kt_channel *channel, uint64_t position)
{
    return (struct kt_record *)(void *)(channel->ring + position % KT_RING_SIZE);
}

void *kt_channel_reserve(struct kt_channel *channel, enum kt_record_type type, size_t size)
{
    uint64_t head = atomic_load_explicit(&channel->head, memory_order_relaxed);
    uint64_t span = kt_record_span(size), to_end = KT_RING_SIZE - head % KT_RING_SIZE;
    uint64_t padding = KT_UNLIKELY(span > to_end) ? to_end : 0; /* a record never wraps */
    if (KT_UNLIKELY(head + padding + span - channel->known_tail > KT_RING_SIZE)) {
        channel->known_tail = atomic_load_explicit(&channel->tail, memory_order_acquire);
        if (head + padding + span - channel->known_tail > KT_RING_SIZE)
            return NULL;
    }
    if (KT_UNLIKELY(padding)) {
        *record_at(channel, head) =
            (struct kt_record){ KT_RECORD_PADDING, (uint32_t)(padding - sizeof(struct kt_record)) };
        head += padding;
        atomic_store_explicit(&channel->head, head, memory_order_release);
    }
    struct kt_record *record = record_at(channel, head);
    ((uint64_t *)(void *)record)[span / 8 - 1] = 0; /* zeros the padding after the payload */
    *record = (struct kt_record){ type, (uint32_t)size };
    return record + 1;
}

void kt_channel_commit(struct kt_channel *channel, size_t size)
{
    uint64_t head = atomic_load_explicit(&channel->head, memory_order_relaxed);
    uint64_t end = head + kt_record_span(size);
    atomic_store_explicit(&channel->head, end, memory_order_release);
    /* The ring is larger than a core's cache, so without prefetching the next launch would stall on
     * cache misses. What a large record has used up is made good by the records after it. */
    uint64_t first = kt_max(channel->prefetched, kt_round_up(end, PREFETCH_BURST));
    if (first < end + PREFETCH_DISTANCE) {
        const char *lines = (const char *)record_at(channel, first);
#pragma GCC unroll 8
        for (size_t offset = 0; offset < PREFETCH_BURST; offset += LINE)
            __builtin_prefetch(lines + offset, 1);
        channel->prefetched = first + PREFETCH_BURST;
    }
}

const struct kt_record *kt_channel_peek(struct kt_channel *channel)
{
    uint64_t tail = atomic_load_explicit(&channel->tail, memory_order_relaxed);
    if (tail == channel->known_head)
        channel->known_head = atomic_load_explicit(&channel->head, memory_order_acquire);
    return tail == channel->known_head ? NULL : record_at(channel, tail);
}

void kt_channel_consume(struct kt_channel *channel, const struct kt_record *record)
{
    uint64_t tail = atomic_load_explicit(&channel->tail, memory_order_relaxed);
    atomic_store_explicit(&channel->tail, tail + kt_record_span(record->size),
                          memory_order_release);
}

bool kt_channel_is_held(pthread_mutex_t *mutex)
{
    int result = pthread_mutex_trylock(mutex);
    if (result == EOWNERDEAD)
        pthread_mutex_consistent(mutex);
    if (result == 0 || result == EOWNERDEAD)
        pthread_mutex_unlock(mutex);
    return result == EBUSY;
}
