/* Writes batches from the pool into chunk files, several at once, and knows where each chunk is. */
#ifndef KT_CHUNKS_H
#define KT_CHUNKS_H

#include "common/format/records.h"
#include "common/util/error.h"

/* From the thread that reads the ring. */
int kt_chunks_start(struct kt_error *err);
void kt_chunks_add_file(const struct kt_file_record *record);
void kt_chunks_add_batch(const struct kt_batch_record *record, size_t chunk_count);
void kt_chunks_seal(const struct kt_file_record *record);
void kt_chunks_abandon(void);
uint64_t kt_chunks_last_file(void);
/* Removes a file. Its chunks can be located until this is called with 0. */
void kt_chunks_forget(uint64_t file);
void kt_chunks_finish(void);

/* From any thread. Waits until the files up to `last_file` are published or given up. */
void kt_chunks_await(uint64_t last_file);
/* Fails, with the reason that the last file was lost, for a chunk in no published file. */
int kt_chunks_locate(struct kt_digest digest, struct kt_chunk_row *row, struct kt_error *err);

#endif
