/* Which chunks the recorder has, in which files, and when each file was last of use. One capture at
 * a time. If memory runs out, a chunk is only sent again. */
#ifndef KT_CHUNK_INDEX_H
#define KT_CHUNK_INDEX_H

#include "common/util/digest.h"

/* Files are added in the order of their numbers. `size` is what one takes on disk. */
void kt_chunk_index_add_file(uint64_t file, uint64_t size);
void kt_chunk_index_add(struct kt_digest digest, uint64_t number);
/* Says that kt_chunk_index_use() will soon be asked for this one, which makes that quicker. */
void kt_chunk_index_prefetch(struct kt_digest digest);
/* Whether the chunk is there. If so, its file counts as used now. */
bool kt_chunk_index_use(struct kt_digest digest);
/* Some chunks were lost, so none counts as there. The files are still known. */
void kt_chunk_index_invalidate(void);
/* Gives up the files that have gone unused for longest, until at most `keep` bytes are left, and
 * calls `remove` for each. Returns their size. */
uint64_t kt_chunk_index_evict(uint64_t keep, void (*remove)(uint64_t file));

#endif
