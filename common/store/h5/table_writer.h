/* A growing HDF5 table whose rows can be amended, in bounded memory. The blocks most recently used
 * stay in memory; amending an older row reads its block back. */
#ifndef KT_TABLE_WRITER_H
#define KT_TABLE_WRITER_H

#include "common/store/h5/kept_blocks.h"

struct kt_table_writer;

int kt_table_writer_new(hid_t file, const char *name, const struct kt_layout *layout,
                        size_t block_rows, size_t cached_blocks, struct kt_table_writer **out,
                        struct kt_error *err);
int kt_table_writer_append(struct kt_table_writer *table, const void *rows, size_t count,
                           struct kt_error *err);
/* Returns an existing row, which may be read or changed until the next call. NULL on failure. */
void *kt_table_writer_row(struct kt_table_writer *table, uint64_t index, struct kt_error *err);
/* The same for a row that is only read. */
const void *kt_table_writer_peek(struct kt_table_writer *table, uint64_t index,
                                 struct kt_error *err);
uint64_t kt_table_writer_count(const struct kt_table_writer *table);

/* For these two, `kept` must be the same each time, and outlast the table. */

/* Brings `kept` up to date for the full blocks before row `end`, and for those that it has already.
 */
int kt_table_writer_keep(struct kt_table_writer *table, uint64_t end, struct kt_kept_blocks *kept,
                         struct kt_error *err);
/* Makes the blocks of `kept` the first rows of a table that has no others. They are not copied into
 * it, so read it with kt_table_reader_open_kept(). */
int kt_table_writer_adopt(struct kt_table_writer *table, struct kt_kept_blocks *kept,
                          struct kt_error *err);

/* Writes what remains if `status` is 0, and frees the table (NULL is accepted). */
int kt_table_writer_finish(struct kt_table_writer *table, int status, struct kt_error *err);

#endif
