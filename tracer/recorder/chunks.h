/* Writes batches of chunks from the shared pool into chunk files, several at once, and remembers
 * which file holds each chunk. */
#ifndef KT_CHUNKS_H
#define KT_CHUNKS_H

#include "common/format/records.h"
#include "common/util/error.h"

/* Only the thread that reads the ring calls these. Each handles the record of the same name. */
int kt_chunks_start(struct kt_error *err);
void kt_chunks_add_file(const struct kt_file_record *record);
void kt_chunks_add_batch(const struct kt_batch_record *record, size_t chunk_count);
void kt_chunks_seal(const struct kt_file_record *record);
/* Completes every file that still awaits batches, with those that it has. */
void kt_chunks_seal_all(void);
/* Gives up every file that still awaits batches. */
void kt_chunks_abandon(void);
/* Removes a file. The index is rebuilt only once for a list of files, which a call with 0 ends;
 * until then their chunks can still be located. */
void kt_chunks_forget(uint64_t file);
/* The lowest number that a file since kt_chunks_start() can have. */
uint64_t kt_chunks_first_file(void);
/* The number of the latest file that was announced. */
uint64_t kt_chunks_last_file(void);
/* Drops the files that are still open, and waits for all writing and removing. */
void kt_chunks_finish(void);

/* Any thread may call these. Waits until every file up to `last_file` is published or given up. */
void kt_chunks_await(uint64_t last_file);
/* Finds a chunk in the published files. If it is in none, the error says why the latest file was
 * lost. */
int kt_chunks_locate(struct kt_digest digest, struct kt_chunk_row *row, struct kt_error *err);

#endif
