/* The library's end of the channel to its recorder. Writers wait for a recorder that is behind,
 * but never for one that is dead or stuck: then records are dropped, and counted. */
#ifndef KT_LINK_H
#define KT_LINK_H

#include "common/format/channel.h"
#include "common/util/error.h"

/* Starts the recorder, and a thread that calls `tick` a few times a second. */
int kt_link_open(uint64_t pool_size, void (*tick)(void), struct kt_error *err);

struct kt_link_totals {
    uint64_t launches;
    unsigned captures;
    const char *run;
};
/* Waits until the files are complete. False when the recorder did not get that far. */
bool kt_link_close(enum kt_ending ending, struct kt_link_totals *totals);

/* The lock orders records and numbers launches. Call nothing of CUDA or CUPTI under it. */
void kt_link_lock(void);
void kt_link_unlock(void);
/* Under the lock: room for a payload, to fill and commit; NULL when the record is dropped. */
void *kt_link_reserve(enum kt_record_type type, size_t size);
void kt_link_commit(size_t size);
bool kt_link_put(enum kt_record_type type, const void *payload, size_t size);
uint64_t kt_link_next_launch_id(void);
uint64_t kt_link_last_launch_id(void);
/* Takes the lock by itself. */
bool kt_link_send(enum kt_record_type type, const void *payload, size_t size);
void kt_link_count_dropped(uint64_t records);

struct kt_channel *kt_link_channel(void);
/* The pool, at a new address each time, so that each context can register its own view. */
void *kt_link_map_pool(void);

/* One wait for the recorder. Start it as zeros. */
struct kt_wait_timeout {
    uint64_t start, since, heartbeat;
};
/* Pauses. False once the recorder is dead or has done nothing for `limit` nanoseconds. */
bool kt_link_wait(struct kt_wait_timeout *timeout, uint64_t limit);

#endif
