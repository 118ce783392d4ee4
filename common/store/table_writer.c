#include "common/store/table_writer.h"

#include <stdlib.h>
#include <string.h>

#include "common/store/h5_table.h"

struct block {
    unsigned char *rows; /* NULL while the slot is unused */
    uint64_t first, last_use;
};

struct kt_table_writer {
    hid_t dataset, type;
    size_t row_size, block_rows, block_count;
    uint64_t count, clock;
    struct block *recent;
    struct block blocks[];
};

int kt_table_writer_new(hid_t file, const char *name, const struct kt_layout *layout,
                        size_t block_rows, size_t cached_blocks, struct kt_table_writer **out,
                        struct kt_error *err)
{
    struct kt_table_writer *table =
        calloc(1, sizeof(*table) + cached_blocks * sizeof(struct block));
    if (!table)
        return kt_no_memory(err);
    table->row_size = layout->size;
    table->block_rows = block_rows;
    table->block_count = cached_blocks;
    table->recent = table->blocks;
    table->type = kt_h5_type(layout);
    table->dataset = kt_h5_create_table(file, name, table->type, 0, block_rows, err);
    if (table->dataset < 0)
        return kt_table_writer_finish(table, -1, err);
    *out = table;
    return 0;
}

static uint64_t rows_from(const struct kt_table_writer *table, uint64_t first)
{
    return kt_min(table->block_rows, table->count - first);
}

static int store(struct kt_table_writer *table, const struct block *block, struct kt_error *err)
{
    hsize_t size = table->count;
    if (H5Dset_extent(table->dataset, &size) < 0 ||
        kt_h5_write_rows(table->dataset, table->type, block->first, rows_from(table, block->first),
                         block->rows) < 0)
        return kt_h5_write_failed(err);
    return 0;
}

static struct block *load_block(struct kt_table_writer *table, uint64_t first, struct kt_error *err)
{
    struct block *oldest = table->blocks;
    for (struct block *block = table->blocks; block < table->blocks + table->block_count; block++) {
        if (block->rows && block->first == first)
            return block;
        if (block->last_use < oldest->last_use)
            oldest = block;
    }
    if (oldest->rows && store(table, oldest, err) < 0)
        return NULL;
    if (!oldest->rows && !(oldest->rows = malloc(table->block_rows * table->row_size))) {
        (void)kt_no_memory(err);
        return NULL;
    }
    oldest->first = first;
    if (kt_h5_read_rows(table->dataset, table->type, first, rows_from(table, first), oldest->rows) <
        0) {
        kt_h5_write_failed(err);
        return NULL;
    }
    return oldest;
}

void *kt_table_writer_row(struct kt_table_writer *table, uint64_t index, struct kt_error *err)
{
    struct block *block = table->recent;
    if (!block->rows || index - block->first >= table->block_rows) {
        if (!(block = load_block(table, kt_round_down(index, table->block_rows), err)))
            return NULL;
        block->last_use = ++table->clock;
        table->recent = block;
    }
    return block->rows + (index - block->first) * table->row_size;
}

int kt_table_writer_append(struct kt_table_writer *table, const void *rows, size_t count,
                           struct kt_error *err)
{
    for (size_t done = 0; done < count;) {
        size_t now = kt_min(count - done, table->block_rows - table->count % table->block_rows);
        void *place = kt_table_writer_row(table, table->count, err);
        if (!place)
            return -1;
        memcpy(place, (const char *)rows + done * table->row_size, now * table->row_size);
        table->count += now;
        done += now;
    }
    return 0;
}

uint64_t kt_table_writer_count(const struct kt_table_writer *table)
{
    return table->count;
}

int kt_table_writer_finish(struct kt_table_writer *table, int status, struct kt_error *err)
{
    if (!table)
        return status;
    for (struct block *block = table->blocks; block < table->blocks + table->block_count; block++) {
        if (status == 0 && block->rows)
            status = store(table, block, err);
        free(block->rows);
    }
    kt_h5_close(table->dataset);
    kt_h5_close(table->type);
    free(table);
    return status;
}
