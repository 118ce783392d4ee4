/* Checks, reads and writes the HDF5 chunks of a dataset directly.
 *
 * HDF5 trusts a dataset's chunks. It reads a missing chunk as zeros, and it reads past the end of
 * one that is shorter than its checksum or that inflates to too few bytes. The chunks of a table
 * are therefore measured before HDF5 reads them. A blob, which is a dataset of bytes such as a
 * buffer, may have very many chunks, so those are inflated here instead, and only once. */
#ifndef KT_H5_STORAGE_H
#define KT_H5_STORAGE_H

#include "common/store/h5/kept_blocks.h"

/* Checks that every chunk of a table is stored whole, so that HDF5 can safely read it. */
int kt_h5_check_storage(hid_t dataset, const char *name, uint64_t rows, struct kt_error *err);
/* Does the same for a blob, unless kt_h5_read_blob_chunk() will unpack its chunks without HDF5. */
int kt_h5_check_blob(hid_t dataset, const char *name, uint64_t size, struct kt_error *err);

/* Returns the rows in each chunk if the table is stored as kt_h5_create_table() stores `type`, and
 * otherwise 0. */
uint64_t kt_h5_own_chunk_rows(hid_t dataset, hid_t type);
/* Reads the whole chunk of such a table that starts at row `first`. The bytes are inflated and
 * verified, but still shuffled. */
herr_t kt_h5_read_own_chunk(hid_t dataset, uint64_t first, void *data);
/* Does the same for a copy of one of its chunks. */
herr_t kt_h5_read_kept_chunk(hid_t dataset, int fd, const struct kt_kept_block *block, void *data);

/* Creates a blob whose chunks have KT_CHUNK_SIZE bytes, or `size` if that is less. A chunk that is
 * never written reads as `fill`. A deflated blob can grow. */
hid_t kt_h5_create_blob(hid_t file, const char *name, uint64_t size, bool deflate,
                        unsigned char fill, struct kt_error *err);
/* Writes the chunk that starts at byte `offset`. `size` must be the blob's chunk size. */
int kt_h5_write_blob_chunk(hid_t dataset, uint64_t offset, const void *data, size_t size,
                           bool deflate, struct kt_error *err);
/* Reads chunk `index` of a blob of `size` bytes. */
herr_t kt_h5_read_blob_chunk(hid_t dataset, uint64_t size, uint64_t index, void *data);

#endif
