/* Creates and opens tables, which are one-dimensional datasets of rows, and reads and writes small
 * ones whole. table_reader.h and table_writer.h handle tables that may not fit in memory. */
#ifndef KT_H5_TABLE_H
#define KT_H5_TABLE_H

#include "common/store/h5/h5.h"
#include "common/util/strlist.h"

#define KT_TABLE_LIMIT (2 * KT_GIB) /* bytes of a table that is read whole */

/* Creates a compressed table with checksums. It can grow if `rows` is 0. */
hid_t kt_h5_create_table(hid_t file, const char *name, hid_t type, uint64_t rows,
                         uint64_t chunk_rows, struct kt_error *err);
/* Opens a table, and checks that it has the layout's fields and stores every row that it claims.
 * A NULL layout stands for strings. `cache` is the size of HDF5's chunk cache, in bytes. */
hid_t kt_h5_open_table(hid_t file, const char *name, const struct kt_layout *layout, size_t cache,
                       uint64_t *rows, struct kt_error *err);
/* Opens a table without checking its storage. Read its rows with kt_h5_read_own_chunk(), or call
 * kt_h5_check_storage() first. */
hid_t kt_h5_open_unchecked(hid_t file, const char *name, const struct kt_layout *layout,
                           size_t cache, uint64_t *rows, struct kt_error *err);
/* Opens a dataset of bytes. It may lack chunks, so the caller checks its bytes against digests. */
hid_t kt_h5_open_blob(hid_t file, const char *name, uint64_t *size, struct kt_error *err);
/* Returns whether a table has all of the layout's fields. An older file may lack the newest. */
bool kt_h5_has_layout(hid_t file, const char *name, const struct kt_layout *layout);

/* These transfer whole tables. An empty table is not stored, and a missing one reads as empty.
 * `array` points to a KT_ARRAY of the layout's rows, and reading appends to it. */
int kt_h5_write_table(hid_t file, const char *name, const struct kt_layout *layout,
                      const void *rows, size_t count, struct kt_error *err);
int kt_h5_read_table(hid_t file, const char *name, const struct kt_layout *layout, void *array,
                     struct kt_error *err);
int kt_h5_write_strings(hid_t file, const char *name, const struct kt_strlist *texts,
                        struct kt_error *err);
int kt_h5_read_strings(hid_t file, const char *name, struct kt_strlist *texts,
                       struct kt_error *err);

#endif
