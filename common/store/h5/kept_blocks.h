/* Copies of a growing table's blocks, in a file that is only appended to. Unlike the table's own
 * HDF5 file, that one survives a kill and can be read while it grows. A copy has the bytes of the
 * table's chunk, so nothing is compressed twice. */
#ifndef KT_KEPT_BLOCKS_H
#define KT_KEPT_BLOCKS_H

#include "common/store/h5/h5.h"

/* A journal stores these. */
struct kt_kept_block {
    uint64_t offset, checksum;
    uint32_t size;    /* 0 if the block has changed since it was copied */
    uint32_t skipped; /* HDF5's mask of the filters that the chunk did not pass through */
};

/* The first blocks of one table, in order. Each is full. */
struct kt_kept_blocks {
    struct kt_kept_block *items;
    size_t count, capacity;
    int fd; /* which all tables share, and none owns */
};

/* Returns NULL unless the file has a good copy of that block. `kept` may be NULL. */
const struct kt_kept_block *kt_kept_block(const struct kt_kept_blocks *kept, uint64_t number);
/* Appends the stored chunk that starts at row `first` to the file, and describes it. */
int kt_kept_block_append(int fd, hid_t dataset, uint64_t first, struct kt_kept_block *block,
                         struct kt_error *err);
/* Returns a block's bytes for the caller to free, or NULL if they are damaged. */
void *kt_kept_block_read(int fd, const struct kt_kept_block *block);

#endif
