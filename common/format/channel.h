/* The memory that the injected library shares with its recorder: a ring buffer of records, followed
 * by the staging pool for captured memory. The recorder can still read it after the application
 * has died.
 *
 * The ring has one writer at a time (the library holds a lock) and one reader. Each side holds its
 * own robust mutex for as long as it lives, so the other learns of its death, however it dies. */
#ifndef KT_CHANNEL_H
#define KT_CHANNEL_H

#include <limits.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "common/format/records.h"
#include "common/util/error.h"

#define KT_CHANNEL_FD 3 /* in the recorder */
#define KT_RING_SIZE (16 * KT_MIB)
#define KT_WARNING_LIMIT 32

enum kt_recorder_state { KT_RECORDER_STARTING, KT_RECORDER_READY, KT_RECORDER_DONE };

struct kt_channel {
    /* Set by the library before the recorder starts. */
    uint64_t size; /* of this struct: a recorder from another build refuses it */
    uint64_t pool_size;
    int32_t pid;
    bool takes_blocks, standby; /* as in tracer/core/state.h */
    pthread_mutex_t application_alive, recorder_alive;
    atomic_uint doorbell; /* a futex: 1 from a wake until the recorder has seen it */

    /* Written by the library. */
    alignas(64) atomic_uint_fast64_t head;
    uint64_t known_tail; /* a copy of `tail`, so few records touch the recorder's cache line */
    uint64_t prefetched; /* the position up to which the writer has prefetched the ring */
    atomic_uint_fast64_t dropped;
    atomic_uint ending; /* an enum kt_ending; once it is set, no record follows */

    /* Written by the recorder. */
    alignas(64) atomic_uint_fast64_t tail;
    uint64_t known_head;            /* a copy of `head`, for the same reason */
    atomic_uint_fast64_t pool_tail; /* the pool is free up to this position */
    atomic_uint_fast64_t heartbeat; /* increases whenever the recorder makes progress */
    uint64_t free_at_start;         /* free bytes on the run's disk */
    atomic_uint_fast64_t free_now;
    atomic_bool paused;      /* until `ktrace arm` */
    atomic_uint withdrawals; /* increases when chunks that were sent could not be stored */
    atomic_uint state, captures, warning_count;
    char warnings[KT_WARNING_LIMIT][768]; /* for the library to print: the recorder has no stderr */
    atomic_bool has_note; /* the recorder gives one note at most, which the library prints too */
    char note[768];
    atomic_uint named_stack; /* the latest KT_RECORD_LAUNCH_STACK that has its names */
    bool is_stack_at_place;  /* --at names one of its frames */
    char run[PATH_MAX];
    atomic_uint block_answers;   /* counts the records of KT_RECORD_BLOCK that are carried out */
    struct kt_error block_error; /* of the latest of them; its code is KT_EXIT_OK if it succeeded */

    alignas(4096) unsigned char ring[KT_RING_SIZE];
};

/* Where the pool starts in the shared file. */
#define KT_POOL_OFFSET kt_round_up(sizeof(struct kt_channel), 2 * KT_MIB)

int kt_channel_init(struct kt_channel *channel, uint64_t pool_size);

/* Returns room for a record's payload, or NULL when the ring is too full. */
void *kt_channel_reserve(struct kt_channel *channel, enum kt_record_type type, size_t size);
/* Makes the record that was just reserved visible to the reader. */
void kt_channel_commit(struct kt_channel *channel, size_t size);

/* Returns the oldest record, or NULL. It stays valid until it is consumed. */
const struct kt_record *kt_channel_peek(struct kt_channel *channel);
void kt_channel_consume(struct kt_channel *channel, const struct kt_record *record);

/* The recorder sleeps for at most `limit` nanoseconds, and not at all if it has been woken since
 * its last sleep. */
void kt_channel_sleep(struct kt_channel *channel, uint64_t limit);
void kt_channel_wake(struct kt_channel *channel);

/* Whether the other side is still alive, given the mutex that it is known to have locked. Once this
 * is false it stays false. */
bool kt_channel_is_held(pthread_mutex_t *mutex);

#endif
