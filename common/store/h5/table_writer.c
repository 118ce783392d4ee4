#include "common/store/h5/table_writer.h"

#include <stdlib.h>
#include <string.h>

#include "common/store/h5/h5_storage.h"
#include "common/store/h5/h5_table.h"

struct block {
    unsigned char *rows; /* NULL while the slot is unused */
    uint64_t first, last_use;
    bool has_changed; /* since it was stored */
};

struct kt_table_writer {
    hid_t dataset, type;
    size_t row_size, block_rows, block_count;
    uint64_t count, clock;
    struct kt_kept_blocks *kept;
    bool has_adopted;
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

static int extend(const struct kt_table_writer *table, struct kt_error *err)
{
    return H5Dset_extent(table->dataset, &(hsize_t){ table->count }) < 0 ? kt_h5_write_failed(err)
                                                                         : 0;
}

static int store(struct kt_table_writer *table, struct block *block, struct kt_error *err)
{
    uint64_t number = block->first / table->block_rows;
    if (!block->has_changed)
        return 0;
    if (extend(table, err) < 0)
        return -1;
    if (kt_h5_write_rows(table->dataset, table->type, block->first, rows_from(table, block->first),
                         block->rows) < 0)
        return kt_h5_write_failed(err);
    if (kt_kept_block(table->kept, number))
        table->kept->items[number].size = 0;
    block->has_changed = false;
    return 0;
}

/* Copies an adopted block into the table, so that HDF5 can read it. It is inflated first, because
 * HDF5 would trust its size. `room` has that of a block. */
static int import(struct kt_table_writer *table, uint64_t first, void *room, struct kt_error *err)
{
    const struct kt_kept_block *kept =
        table->has_adopted ? kt_kept_block(table->kept, first / table->block_rows) : NULL;
    if (!kept)
        return 0;
    void *bytes = kt_h5_read_kept_chunk(table->dataset, table->kept->fd, kept, room) < 0
                      ? NULL
                      : kt_kept_block_read(table->kept->fd, kept);
    int status = bytes ? 0 : kt_fail(err, "it is damaged: a block of its rows cannot be read");
    if (bytes && H5Dwrite_chunk(table->dataset, H5P_DEFAULT, kept->skipped, &(hsize_t){ first },
                                kept->size, bytes) < 0)
        status = kt_h5_write_failed(err);
    free(bytes);
    return status;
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
    if (import(table, first, oldest->rows, err) < 0)
        return NULL;
    if (kt_h5_read_rows(table->dataset, table->type, first, rows_from(table, first), oldest->rows) <
        0) {
        kt_h5_write_failed(err);
        return NULL;
    }
    return oldest;
}

const void *kt_table_writer_peek(struct kt_table_writer *table, uint64_t index,
                                 struct kt_error *err)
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

void *kt_table_writer_row(struct kt_table_writer *table, uint64_t index, struct kt_error *err)
{
    void *row = (void *)kt_table_writer_peek(table, index, err);
    if (row)
        table->recent->has_changed = true;
    return row;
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

int kt_table_writer_keep(struct kt_table_writer *table, uint64_t end, struct kt_kept_blocks *kept,
                         struct kt_error *err)
{
    uint64_t count = kt_max(kt_min(end, table->count) / table->block_rows, kept->count);
    table->kept = kept;
    for (struct block *block = table->blocks; block < table->blocks + table->block_count; block++)
        if (block->rows && block->first / table->block_rows < count && store(table, block, err) < 0)
            return -1;
    if (count > kept->count && !KT_EXTEND(*kept, count - kept->count))
        return kt_no_memory(err);
    for (uint64_t i = 0; i < count; i++)
        if (!kept->items[i].size &&
            kt_kept_block_append(kept->fd, table->dataset, i * table->block_rows, &kept->items[i],
                                 err) < 0)
            return -1;
    return 0;
}

int kt_table_writer_adopt(struct kt_table_writer *table, struct kt_kept_blocks *kept,
                          struct kt_error *err)
{
    if (table->clock)
        return kt_fail(err, "it is damaged: blocks come after rows");
    table->kept = kept;
    table->has_adopted = true;
    table->count = kept->count * table->block_rows;
    return extend(table, err);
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
