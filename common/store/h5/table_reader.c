/* A table that is stored as ktrace writes it is inflated and unshuffled here, which is several
 * times as fast as HDF5. Any other table, such as one that h5py has copied, is checked whole when
 * it is opened, and is then read through HDF5. */
#include "common/store/h5/table_reader.h"

#include <stdlib.h>
#include <string.h>

#include "common/store/h5/h5_storage.h"
#include "common/store/h5/h5_table.h"

#define BLOCK_LIMIT KT_MIB
#define OTHER_BLOCK (256 * KT_KIB)

struct block {
    unsigned char *rows;
    uint64_t first, count;
};

struct kt_table_reader {
    const struct kt_layout *layout;
    hid_t dataset, type;
    const struct kt_kept_blocks *kept;
    bool own; /* stored as ktrace writes it */
    uint64_t count, block_rows, block_count;
    unsigned char *shuffled;
    struct block *recent;
    struct block blocks[];
};

static int choose_blocks(struct kt_table_reader *table, const char *name, struct kt_error *err)
{
    size_t size = table->layout->size;
    table->block_rows = kt_h5_own_chunk_rows(table->dataset, table->type);
    table->own = table->block_rows && table->block_rows <= BLOCK_LIMIT / size &&
                 (size == 1 || (size % 8 == 0 && table->block_rows % 8 == 0));
    if (!table->own) {
        table->block_rows = OTHER_BLOCK / size;
        if (kt_h5_check_storage(table->dataset, name, table->count, err) < 0)
            return -1;
    }
    /* Deflate compresses by at most 1032 to 1, so a higher ratio means that rows are missing. */
    uint64_t kept_rows = table->kept ? table->kept->count * table->block_rows : 0;
    if ((table->count - kt_min(kept_rows, table->count)) / 1100 >
        H5Dget_storage_size(table->dataset) / size + 1)
        return kt_fail(err, "it is damaged: '%s' claims more rows than it stores", name);
    if (table->own && size > 1 && !(table->shuffled = malloc(table->block_rows * size)))
        return kt_no_memory(err);
    return 0;
}

int kt_table_reader_open(hid_t file, const char *name, const struct kt_layout *layout,
                         size_t cached_blocks, struct kt_table_reader **out, struct kt_error *err)
{
    return kt_table_reader_open_kept(file, name, layout, cached_blocks, NULL, out, err);
}

int kt_table_reader_open_kept(hid_t file, const char *name, const struct kt_layout *layout,
                              size_t cached_blocks, const struct kt_kept_blocks *kept,
                              struct kt_table_reader **out, struct kt_error *err)
{
    struct kt_table_reader *table =
        calloc(1, sizeof(*table) + cached_blocks * sizeof(struct block));
    if (!table)
        return kt_no_memory(err);
    table->layout = layout;
    table->kept = kept;
    table->block_count = cached_blocks;
    table->recent = table->blocks;
    table->type = kt_h5_type(layout);
    table->dataset = kt_h5_open_unchecked(file, name, layout, 0, &table->count, err);
    if (table->dataset < 0 || choose_blocks(table, name, err) < 0) {
        kt_table_reader_close(table);
        return -1;
    }
    *out = table;
    return 0;
}

void kt_table_reader_close(struct kt_table_reader *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->block_count; i++)
        free(table->blocks[i].rows);
    kt_h5_close(table->dataset);
    kt_h5_close(table->type);
    free(table->shuffled);
    free(table);
}

uint64_t kt_table_reader_count(const struct kt_table_reader *table)
{
    return table->count;
}

static inline void exchange(uint64_t *a, uint64_t *b, unsigned shift, uint64_t mask)
{
    uint64_t difference = (*a >> shift ^ *b) & mask;
    *a ^= difference << shift;
    *b ^= difference;
}

/* Shuffling puts byte b of row r at b * rows + r. This undoes it in squares of 8 by 8 bytes. */
static void unshuffle(const unsigned char *from, unsigned char *to, size_t rows, size_t size)
{
    for (size_t row = 0; row < rows; row += 8)
        for (size_t byte = 0; byte < size; byte += 8) {
            uint64_t w[8];
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++)
                memcpy(&w[i], from + (byte + i) * rows + row, 8);
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; i++)
                exchange(&w[i], &w[i + 4], 32, 0x00000000ffffffff);
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; i++)
                exchange(&w[i + (i & 2)], &w[i + (i & 2) + 2], 16, 0x0000ffff0000ffff);
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; i++)
                exchange(&w[2 * i], &w[2 * i + 1], 8, 0x00ff00ff00ff00ff);
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++)
                memcpy(to + (row + i) * size + byte, &w[i], 8);
        }
}

static herr_t read_chunk(const struct kt_table_reader *table, uint64_t first, void *data)
{
    const struct kt_kept_block *kept = kt_kept_block(table->kept, first / table->block_rows);
    return kept ? kt_h5_read_kept_chunk(table->dataset, table->kept->fd, kept, data)
                : kt_h5_read_own_chunk(table->dataset, first, data);
}

static bool load(struct kt_table_reader *table, struct block *block, uint64_t first)
{
    size_t size = table->layout->size, count = kt_min(table->block_rows, table->count - first);
    block->count = 0;
    if (!block->rows && !(block->rows = calloc(table->block_rows, size)))
        return false;
    if (table->own ? read_chunk(table, first, table->shuffled ? table->shuffled : block->rows) < 0
                   : kt_h5_read_rows(table->dataset, table->type, first, count, block->rows) < 0)
        return false;
    if (table->shuffled)
        unshuffle(table->shuffled, block->rows, table->block_rows, size);
    if (kt_layout_check(table->layout, block->rows, count))
        return false;
    block->first = first;
    block->count = count;
    return true;
}

const void *kt_table_reader_rows(struct kt_table_reader *table, uint64_t index, size_t *count)
{
    struct block *block = table->recent;
    if (index - block->first >= block->count) {
        uint64_t number = index / table->block_rows;
        block = table->recent = &table->blocks[number % table->block_count];
        if (index - block->first >= block->count &&
            (index >= table->count || !load(table, block, number * table->block_rows)))
            return NULL;
    }
    if (count)
        *count = block->count - (index - block->first);
    return block->rows + (index - block->first) * table->layout->size;
}
