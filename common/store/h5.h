/* ktrace's way with HDF5. Files are written whole and renamed; all their metadata and tables carry
 * checksums; and a file that is read may be a stranger's, so it can name nothing outside itself. */
#ifndef KT_H5_H
#define KT_H5_H

#include <hdf5.h>

#include "common/format/schema.h"
#include "common/util/files.h"
#include "common/util/strlist.h"

#define KT_TABLE_LIMIT (2 * KT_GIB) /* bytes of a table that is read whole */

/* `kind` is "trace", "capture", "chunks", "suite" or "fingerprints". Both return a negative id on
 * failure. */
hid_t kt_h5_create(const char *path, const char *kind, uint32_t version, struct kt_error *err);
hid_t kt_h5_open(const char *path, const char *kind, struct kt_error *err);
uint32_t kt_h5_version(hid_t file);
bool kt_h5_is_hdf5(const char *path);
bool kt_h5_is_of_kind(const char *path, const char *kind);
/* Closes a file that was written. Returns `status`, or -1 if closing fails. */
int kt_h5_finish(hid_t file, int status, struct kt_error *err);
/* Releases an id of any sort; a negative one is accepted. */
void kt_h5_close(hid_t id);
/* Describes a write that HDF5 has just failed. Returns -1. */
int kt_h5_write_failed(struct kt_error *err);
/* Describes an object that cannot be read. Returns -1. */
int kt_h5_damaged(const char *name, struct kt_error *err);

hid_t kt_h5_type(const struct kt_layout *layout);

/* A struct as attributes of the root, one a field. */
int kt_h5_write_attributes(hid_t file, const struct kt_layout *layout, const void *row,
                           struct kt_error *err);
int kt_h5_read_attributes(hid_t file, const struct kt_layout *layout, void *row,
                          struct kt_error *err);
int kt_h5_write_text_attribute(hid_t file, const char *name, const char *text,
                               struct kt_error *err);

/* A compressed, checksummed dataset that can grow if `rows` is 0. */
hid_t kt_h5_create_table(hid_t file, const char *name, hid_t type, uint64_t rows,
                         uint64_t chunk_rows, struct kt_error *err);
/* Opens a one-dimensional dataset whose type has the layout's fields, and that stores every row. */
hid_t kt_h5_open_table(hid_t file, const char *name, const struct kt_layout *layout, size_t cache,
                       uint64_t *rows, struct kt_error *err);
/* The same, but its rows may be read only after kt_h5_check_storage(), or as own chunks. */
hid_t kt_h5_open_unchecked(hid_t file, const char *name, const struct kt_layout *layout,
                           size_t cache, uint64_t *rows, struct kt_error *err);
/* The rows in a chunk, if it is stored as kt_h5_create_table() does for `type`; else 0. */
uint64_t kt_h5_own_chunk_rows(hid_t dataset, hid_t type);
/* A whole chunk of such a table, inflated and verified, but still shuffled. */
herr_t kt_h5_read_own_chunk(hid_t dataset, uint64_t first, void *data);
/* The same as a table, for bytes that may have holes, which the caller checks against digests. */
hid_t kt_h5_open_blob(hid_t file, const char *name, uint64_t *size, struct kt_error *err);
/* Bytes in chunks of KT_CHUNK_SIZE, or one smaller. Those never written read as `fill`. A deflated
 * one can grow. */
hid_t kt_h5_create_blob(hid_t file, const char *name, uint64_t size, bool deflate,
                        unsigned char fill, struct kt_error *err);
/* `size` is that of the dataset's chunks. */
int kt_h5_write_blob_chunk(hid_t dataset, uint64_t offset, const void *data, size_t size,
                           bool deflate, struct kt_error *err);
/* Reads chunk `index` of a blob of `size` bytes. */
herr_t kt_h5_read_blob_chunk(hid_t dataset, uint64_t size, uint64_t index, void *data);
/* What opening checks: that HDF5 can be trusted with the dataset's chunks. */
int kt_h5_check_storage(hid_t dataset, const char *name, uint64_t rows, struct kt_error *err);
int kt_h5_check_blob(hid_t dataset, const char *name, uint64_t size, struct kt_error *err);
herr_t kt_h5_read_rows(hid_t dataset, hid_t type, uint64_t first, uint64_t count, void *rows);
herr_t kt_h5_write_rows(hid_t dataset, hid_t type, uint64_t first, uint64_t count,
                        const void *rows);

/* Whole tables. An empty one is not stored, and a missing one is empty. `array` is a KT_ARRAY. */
int kt_h5_write_table(hid_t file, const char *name, const struct kt_layout *layout,
                      const void *rows, size_t count, struct kt_error *err);
int kt_h5_read_table(hid_t file, const char *name, const struct kt_layout *layout, void *array,
                     struct kt_error *err);
int kt_h5_write_strings(hid_t file, const char *name, const struct kt_strlist *texts,
                        struct kt_error *err);
int kt_h5_read_strings(hid_t file, const char *name, struct kt_strlist *texts,
                       struct kt_error *err);

#endif
