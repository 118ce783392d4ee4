/* Runs a mounted recording on a session, one operation at a time, on one stream and in the order of
 * the application's calls. It waits for each, so a fault or a hang is always that operation's. */
#ifndef KT_PLAYER_H
#define KT_PLAYER_H

#include "common/cuda/gpu_digests.h"
#include "common/read/inspector.h"
#include "common/read/recording.h"
#include "replay/engine/session.h"
#include "replay/engine/session_state.h"

/* The caller sets the first five members, and leaves the rest zero. */
struct kt_player {
    struct kt_session *session;
    struct kt_inspector *inspector;
    const struct kt_recording_index *index;
    struct kt_gpu_digester *digester;
    uint64_t timeout; /* of one operation */

    const struct kt_capture *capture;
    size_t *first_chunks; /* for each buffer and past the last, among the chunks of them all */
    /* For each operation, whether it is a download that last gave other bytes than the recorded. */
    bool *download_differs;
    size_t placed; /* buffers that operations have touched since the start */
    int32_t error; /* the CUresult of the operation that faulted or hung, which ends all work */
    size_t failed; /* that operation */
    uint64_t last_heartbeat;
    /* Is shown the bytes of each download, if it is set. */
    void (*on_download)(void *context, size_t operation, const void *bytes, size_t size);
    void *download_context;
};

/* Loads the recorded code. End the player with kt_player_close(), also after a failure. */
int kt_player_open(struct kt_player *player, struct kt_error *err);
void kt_player_close(struct kt_player *player);

/* Puts memory back as it was at the start. */
int kt_player_rewind(struct kt_player *player, struct kt_error *err);
/* Puts the late buffers in place that an operation touches first. Operations are entered in order.
 */
int kt_player_enter(struct kt_player *player, size_t operation, struct kt_error *err);
/* Returns whether entering the next operation uploads anything, and so may wait for the GPU. */
bool kt_player_places_buffers(const struct kt_player *player, size_t operation);
/* Runs an operation that has been entered, or runs it again. A fault or a hang sets `error`. */
int kt_player_run(struct kt_player *player, size_t operation, struct kt_error *err);
/* Enters and runs the operations from `first` up to `end`, or up to a fault. */
int kt_player_play(struct kt_player *player, size_t first, size_t end, struct kt_error *err);

/* These are the steps of kt_player_run(), for other code and for graphs. The first queues a launch
 * with its own function, or with another if one is given. The second queues a copy or a memset,
 * whose end on the host is the dense bytes at `host`. */
int kt_player_queue_launch(struct kt_player *player, size_t operation, CUfunction other,
                           struct kt_error *err);
int kt_player_queue_transfer(struct kt_player *player, size_t operation, void *host,
                             struct kt_error *err);
void kt_player_await(struct kt_player *player, size_t operation);
/* Queues work that is no upload or download, as it was recorded. */
int kt_player_queue(struct kt_player *player, size_t operation, struct kt_error *err);
/* Tells the supervisor that the replay goes on. kt_player_await() does that too. */
void kt_player_keep_alive(struct kt_player *player);
/* Reads the bytes of an upload or a download, and translates the pointers in them. */
int kt_player_read_host_bytes(struct kt_player *player, size_t operation, void *bytes,
                              struct kt_error *err);

/* Returns where a buffer is in this process. */
static inline uint64_t kt_player_address(const struct kt_player *player, size_t buffer)
{
    return player->session->mounted.placement.addresses[buffer];
}

/* Returns where an address of the application's, which is in that buffer, is in this process. */
static inline uint64_t kt_player_translate(const struct kt_player *player, size_t buffer,
                                           uint64_t address)
{
    return kt_player_address(player, buffer) + address -
           player->capture->buffers.items[buffer].address;
}

int kt_player_read(struct kt_player *player, size_t buffer, uint64_t offset, void *data,
                   size_t size, struct kt_error *err);
int kt_player_write(struct kt_player *player, size_t buffer, uint64_t offset, const void *data,
                    size_t size, struct kt_error *err);

/* Sets the entries of the chunks whose final contents are not recorded, or are not in memory at the
 * end. `chunks` has an entry for each chunk of each buffer in turn. */
void kt_player_mark_unknown(const struct kt_player *player, bool *chunks);
/* Plays the operations from `first` on, and tells whether the replay then matches the application
 * in all that the host cannot write. It does not if the recording has no outputs. */
int kt_player_verify(struct kt_player *player, size_t first, bool *matches, struct kt_error *err);
/* Fails with a message that names the operation, if one has faulted or hung. */
int kt_player_check(const struct kt_player *player, struct kt_error *err);

#endif
