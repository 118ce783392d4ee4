#include "common/store/h5/kept_blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/files.h"

#define SIZE_LIMIT (4 * KT_MIB)

const struct kt_kept_block *kt_kept_block(const struct kt_kept_blocks *kept, uint64_t number)
{
    return kept && number < kept->count && kept->items[number].size ? &kept->items[number] : NULL;
}

int kt_kept_block_append(int fd, hid_t dataset, uint64_t first, struct kt_kept_block *block,
                         struct kt_error *err)
{
    hsize_t place = first, size = 0;
    uint32_t skipped = 0;
    off_t end = lseek(fd, 0, SEEK_END);
    if (H5Dget_chunk_storage_size(dataset, &place, &size) < 0 || !size)
        return kt_h5_write_failed(err);
    void *bytes = malloc(size);
    int status = bytes ? 0 : kt_no_memory(err);
    if (status == 0 && H5Dread_chunk(dataset, H5P_DEFAULT, &place, &skipped, bytes) < 0)
        status = kt_h5_write_failed(err);
    if (status == 0 && (end < 0 || kt_write_at(fd, bytes, size, (uint64_t)end) < 0))
        status = kt_fail_unavailable(err, "%s", strerror(errno));
    if (status == 0) {
        *block =
            (struct kt_kept_block){ (uint64_t)end, kt_hash(bytes, size), (uint32_t)size, skipped };
        /* The journal that names the block reaches the disk soon, and a power cut may follow. */
        sync_file_range(fd, end, (off_t)size, SYNC_FILE_RANGE_WRITE);
    }
    free(bytes);
    return status;
}

void *kt_kept_block_read(int fd, const struct kt_kept_block *block)
{
    void *bytes = block->size <= SIZE_LIMIT ? malloc(block->size) : NULL;
    if (bytes && kt_read_at(fd, bytes, block->size, block->offset) == 0 &&
        kt_hash(bytes, block->size) == block->checksum)
        return bytes;
    free(bytes);
    return NULL;
}
