/* A growing HDF5 table whose rows can be amended, in bounded memory. The blocks most recently used
 * stay in memory; amending an older row reads its block back. */
#ifndef KT_TABLE_WRITER_H
#define KT_TABLE_WRITER_H

#include "common/store/h5.h"

struct kt_table_writer;

int kt_table_writer_new(hid_t file, const char *name, const struct kt_layout *layout,
                        size_t block_rows, size_t cached_blocks, struct kt_table_writer **out,
                        struct kt_error *err);
int kt_table_writer_append(struct kt_table_writer *table, const void *rows, size_t count,
                           struct kt_error *err);
/* Returns an existing row, which may be read or changed until the next call. NULL on failure. */
void *kt_table_writer_row(struct kt_table_writer *table, uint64_t index, struct kt_error *err);
uint64_t kt_table_writer_count(const struct kt_table_writer *table);
/* Writes what remains if `status` is 0, and frees the table (NULL is accepted). */
int kt_table_writer_finish(struct kt_table_writer *table, int status, struct kt_error *err);

#endif
