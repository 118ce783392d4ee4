/* Reads a table of any length, a block at a time. Opening costs the same however long it is, so
 * damage shows only when its block is read. */
#ifndef KT_TABLE_READER_H
#define KT_TABLE_READER_H

#include "common/store/h5/kept_blocks.h"

struct kt_table_reader;

int kt_table_reader_open(hid_t file, const char *name, const struct kt_layout *layout,
                         size_t cached_blocks, struct kt_table_reader **out, struct kt_error *err);
/* Opens a table whose first blocks are in `kept`, which may be NULL, and must outlast it. */
int kt_table_reader_open_kept(hid_t file, const char *name, const struct kt_layout *layout,
                              size_t cached_blocks, const struct kt_kept_blocks *kept,
                              struct kt_table_reader **out, struct kt_error *err);
void kt_table_reader_close(struct kt_table_reader *table); /* NULL is accepted */
uint64_t kt_table_reader_count(const struct kt_table_reader *table);
/* Returns row `index`, or NULL if it cannot be read. The row has passed kt_layout_check(), and is
 * valid until the next call. `count` may be NULL; it gets the number of consecutive rows there. */
const void *kt_table_reader_rows(struct kt_table_reader *table, uint64_t index, size_t *count);

#endif
