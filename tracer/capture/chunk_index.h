/* Knows which chunks the recorder has, in which files, and when each file was last used. The caller
 * has closed the gate. If memory runs out, a chunk goes unlisted and is merely sent again. */
#ifndef KT_CHUNK_INDEX_H
#define KT_CHUNK_INDEX_H

#include "common/util/digest.h"

/* Files are added in the order of their numbers. `size` is what one takes on disk. */
void kt_chunk_index_add_file(uint64_t file, uint64_t size);
void kt_chunk_index_add(struct kt_digest digest, uint64_t number);
/* Brings a digest's entry into the CPU's cache, which speeds up a kt_chunk_index_use() soon after.
 */
void kt_chunk_index_prefetch(struct kt_digest digest);
/* Returns whether the recorder has the chunk. If so, its file counts as just used. */
bool kt_chunk_index_use(struct kt_digest digest);
/* Forgets all chunks, for when some have been lost. The files stay known, so that they can be
 * evicted. */
void kt_chunk_index_invalidate(void);
/* Says that memory still holds these chunks. */
void kt_chunk_index_confirm(const struct kt_digest *digests, size_t count);
/* Marks as outdated each file that was used since the last review, unless half of its chunks have
 * been confirmed since. */
void kt_chunk_index_review(void);
/* Evicts the outdated files, and the least recently used ones until at most `keep` bytes are left,
 * and calls `remove` for each. Returns their total size. */
uint64_t kt_chunk_index_evict(uint64_t keep, void (*remove)(uint64_t file));

#endif
