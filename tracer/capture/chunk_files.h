/* Begins, ends and removes the recorder's chunk files. One capture at a time.
 *
 * A capture is published only once its files are complete, so its chunks get files of their own. A
 * snapshot is hardly ever published, and making a file takes longer than moving most launches'
 * chunks, so snapshots fill shared files. */
#ifndef KT_CHUNK_FILES_H
#define KT_CHUNK_FILES_H

#include "common/format/records.h"
#include "common/util/error.h"

#define KT_FILES_AT_ONCE 8 /* writes to one file do not run in parallel */

/* At most what so many files take on disk, with so many bytes and chunks in all. */
uint64_t kt_chunk_files_cost(size_t files, uint64_t bytes, uint64_t chunks);
/* Begins a file of `file->size` bytes, and numbers it. The caller has spent `cost`. */
int kt_chunk_files_begin(struct kt_file_record *file, uint64_t cost, struct kt_error *err);

/* Shared files are made for a snapshot that may grow to `room` bytes. With 0, none are. */
void kt_chunk_files_share(uint64_t room);
/* Whether so many bytes are too few to get files of their own. */
bool kt_chunk_files_shares(uint64_t bytes);
/* Gives a batch its place in a shared file. A new one is spent from the budget. */
int kt_chunk_files_place(struct kt_batch_record *batch, struct kt_error *err);
/* Completes the shared files with what they hold. */
void kt_chunk_files_seal(void);

/* Has the recorder remove the files that have gone unused for longest, until at most `keep` bytes
 * are left. Only between captures, and while none has been published. */
void kt_chunk_files_forget(uint64_t keep);

#endif
