/* Begins, ends and removes the recorder's chunk files. The caller has closed the gate.
 *
 * A capture is published only once its files are complete, so its chunks get files of their own. A
 * snapshot of --on-fault is hardly ever published, and making a file takes longer than moving most
 * launches' chunks, so snapshots fill shared files. */
#ifndef KT_CHUNK_FILES_H
#define KT_CHUNK_FILES_H

#include "common/format/records.h"
#include "common/util/error.h"

#define KT_FILES_AT_ONCE 16 /* writes to one file do not run in parallel */

/* Returns an upper bound on the disk space of `files` files that together hold `bytes` in `chunks`
 * chunks. */
uint64_t kt_chunk_files_cost(size_t files, uint64_t bytes, uint64_t chunks);
/* Begins a file of `file->size` bytes, and numbers it. The caller has spent `cost`. */
int kt_chunk_files_begin(struct kt_file_record *file, uint64_t cost, struct kt_error *err);

/* Sizes later shared files for a snapshot that may grow to `room` bytes. A `room` of 0 turns
 * sharing off. */
void kt_chunk_files_share(uint64_t room);
/* Returns whether `bytes` are few enough to go to shared files. */
bool kt_chunk_files_shares(uint64_t bytes);
/* Gives a batch its place in a shared file. If that needs a new file, its cost is spent from the
 * budget. */
int kt_chunk_files_place(struct kt_batch_record *batch, struct kt_error *err);
/* Completes the shared files with what they hold. */
void kt_chunk_files_seal(void);

/* Has the recorder remove the least recently used files, until at most `keep` bytes are left. Call
 * it only between snapshots and before any has been published, because a published capture needs
 * its files. */
void kt_chunk_files_forget(uint64_t keep);

#endif
