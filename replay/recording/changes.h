/* Finds which chunks each operation of a recording changes, by digesting all memory on the GPU
 * after each. A stash then lets an operation be undone, or run again on the same inputs. */
#ifndef KT_CHANGES_H
#define KT_CHANGES_H

#include "replay/recording/player.h"

struct kt_chunk_change {
    uint32_t buffer, chunk;
    struct kt_digest digest; /* afterwards */
};

/* In order of buffer and chunk. */
struct kt_chunk_changes {
    const struct kt_chunk_change *items;
    size_t count;
};

/* All zeros is empty. */
struct kt_changes {
    KT_ARRAY(struct kt_chunk_change) all;
    size_t *ends;              /* for each operation, the end of its changes in `all` */
    struct kt_digest *digests; /* the latest of each chunk of each buffer in turn */
    KT_ARRAY(struct kt_chunk_change) scanned;
    KT_ARRAY(struct kt_scan_job) jobs;
    KT_ARRAY(struct kt_digest) results;
};

/* Rewinds the player, and plays the operations before `end` or up to a fault. */
int kt_changes_trace(struct kt_changes *changes, struct kt_player *player, size_t end,
                     struct kt_error *err);
struct kt_chunk_changes kt_changes_of(const struct kt_changes *changes, size_t operation);
/* Does what kt_player_enter() does, and digests the buffers that the operation touches first. */
int kt_changes_enter(struct kt_changes *changes, struct kt_player *player, size_t operation,
                     struct kt_error *err);
/* Digests all memory that is in place during an operation, and gives the chunks that differ from
 * the last time. The result lasts until the next call with these changes. */
int kt_changes_scan(struct kt_changes *changes, struct kt_player *player, size_t operation,
                    struct kt_chunk_changes *changed, struct kt_error *err);
/* Digests only these chunks, and gives one hash of them all. */
int kt_changes_hash_now(struct kt_changes *changes, struct kt_player *player,
                        struct kt_chunk_changes chunks, uint64_t *hash, struct kt_error *err);
/* Returns that hash as it was when the chunks were listed. */
uint64_t kt_changes_hash(struct kt_chunk_changes chunks);
void kt_changes_free(struct kt_changes *changes);

/* Copies of chunks, in GPU memory. All zeros is empty. */
struct kt_stash {
    CUdeviceptr memory;
    uint64_t size;
};

/* Returns the room that chunks take in a stash, where they lie one after another. */
uint64_t kt_stash_size(const struct kt_player *player, struct kt_chunk_changes chunks);
/* Makes room for `size` bytes, and may lose what the stash holds. */
int kt_stash_reserve(struct kt_stash *stash, uint64_t size, struct kt_error *err);
int kt_stash_save(const struct kt_stash *stash, uint64_t position, struct kt_player *player,
                  struct kt_chunk_changes chunks, struct kt_error *err);
int kt_stash_restore(const struct kt_stash *stash, uint64_t position, struct kt_player *player,
                     struct kt_chunk_changes chunks, struct kt_error *err);
void kt_stash_free(struct kt_stash *stash, const struct kt_player *player);

#endif
