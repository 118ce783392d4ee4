/* The memory that the injected library shares with its recorder: a ring of records, and behind it
 * the staging pool. Whatever is in it outlives the application.
 *
 * The ring has one writer at a time (the library holds a lock) and one reader. Each side holds its
 * own robust mutex for as long as it lives, so the other learns of its death, however it dies. */
#ifndef KT_CHANNEL_H
#define KT_CHANNEL_H

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "common/format/records.h"

#define KT_CHANNEL_FD 3 /* in the recorder */
#define KT_RING_SIZE (16 * KT_MIB)
#define KT_WARNING_LIMIT 32

enum kt_recorder_state { KT_RECORDER_STARTING, KT_RECORDER_READY, KT_RECORDER_DONE };

struct kt_channel {
    /* Set by the library before the recorder starts. */
    uint64_t size; /* of this struct: a recorder from another build refuses it */
    uint64_t pool_size;
    int32_t pid;
    pthread_mutex_t application_alive, recorder_alive;
    sem_t doorbell;

    /* Written by the library. */
    alignas(64) atomic_uint_fast64_t head;
    uint64_t known_tail; /* saves looking at the recorder's cache line for each record */
    atomic_uint_fast64_t dropped;
    atomic_uint ending; /* an enum kt_ending; once it is set, no record follows */

    /* Written by the recorder. */
    alignas(64) atomic_uint_fast64_t tail;
    uint64_t known_head; /* likewise */
    atomic_uint_fast64_t pool_tail;
    atomic_uint_fast64_t heartbeat; /* moves whenever the recorder gets something done */
    uint64_t free_at_start;         /* bytes on the run's disk */
    atomic_uint_fast64_t free_now;
    atomic_bool paused;      /* until `ktrace arm` */
    atomic_uint withdrawals; /* moves when chunks that were sent are not stored after all */
    atomic_uint state, captures, warning_count;
    char warnings[KT_WARNING_LIMIT][768]; /* for the library to print: the recorder has no stderr */
    char run[PATH_MAX];

    alignas(4096) unsigned char ring[KT_RING_SIZE];
};

/* Where the pool starts in the shared file. */
#define KT_POOL_OFFSET kt_round_up(sizeof(struct kt_channel), 2 * KT_MIB)

int kt_channel_init(struct kt_channel *channel, uint64_t pool_size);

/* Room for a record's payload, or NULL when the ring is too full. */
void *kt_channel_reserve(struct kt_channel *channel, enum kt_record_type type, size_t size);
/* Hands over the record that was just reserved. */
void kt_channel_commit(struct kt_channel *channel, size_t size);

/* The oldest record, or NULL. It stays valid until it is consumed. */
const struct kt_record *kt_channel_peek(struct kt_channel *channel);
void kt_channel_consume(struct kt_channel *channel, const struct kt_record *record);

/* For a mutex that the other side is known to have taken. Once false, it stays false. */
bool kt_channel_is_held(pthread_mutex_t *mutex);

#endif
