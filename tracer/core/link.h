/* The library's end of the shared-memory channel to its recorder. A writer waits for a recorder
 * that is behind, but never for one that is dead or stuck. In that case records are dropped and
 * counted. */
#ifndef KT_LINK_H
#define KT_LINK_H

#include "common/format/channel.h"
#include "common/util/error.h"

/* Starts the recorder, and the housekeeping thread, which calls `tick` five times a second. */
int kt_link_open(uint64_t pool_size, void (*tick)(void), struct kt_error *err);

struct kt_link_totals {
    uint64_t launches;
    unsigned captures;
    const char *run;
};
/* Waits until the recorder has completed the files. Returns false when it did not get that far. */
bool kt_link_close(enum kt_ending ending, struct kt_link_totals *totals);

/* Waits until the recorder has carried out so many records of KT_RECORD_BLOCK, and gives the result
 * of the last. */
int kt_link_await_block(unsigned requests, struct kt_error *err);

/* The link's lock orders records and numbers launches. Call nothing of CUDA or CUPTI under it,
 * because CUPTI's buffer callback takes it too. */
void kt_link_lock(void);
void kt_link_unlock(void);
/* The next five functions need the lock. kt_link_reserve() returns room for a payload, which the
 * caller fills and commits, or NULL when the record is dropped. */
void *kt_link_reserve(enum kt_record_type type, size_t size);
void kt_link_commit(size_t size);
bool kt_link_put(enum kt_record_type type, const void *payload, size_t size);
uint64_t kt_link_next_launch_id(void);
uint64_t kt_link_last_launch_id(void);
/* Sends one record, and takes the lock to do so. */
bool kt_link_send(enum kt_record_type type, const void *payload, size_t size);
void kt_link_count_dropped(uint64_t records);

struct kt_channel *kt_link_channel(void);
/* Maps the staging pool at a new address each time, so that each context can register its own view
 * of it. */
void *kt_link_map_pool(void);

/* The state of one wait for the recorder. Initialise it with zeros. */
struct kt_wait_timeout {
    uint64_t start, since, heartbeat;
};
/* Pauses briefly. Returns false once the recorder is dead or has made no progress for `limit`
 * nanoseconds. */
bool kt_link_wait(struct kt_wait_timeout *timeout, uint64_t limit);

#endif
