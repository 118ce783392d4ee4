#include "common/store/chunk_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/store/h5_file.h"
#include "common/store/h5_table.h"
#include "common/util/files.h"

int kt_chunk_file_path(char path[PATH_MAX], const char *process_folder, uint64_t number,
                       struct kt_error *err)
{
    return kt_path(path, err, "%s/" KT_CHUNKS_FOLDER "/%" PRIu64 ".h5", process_folder, number);
}

static int lay_out(struct kt_chunk_file *file, const char *path, struct kt_error *err)
{
    hsize_t size = file->size;
    hid_t space = H5Screate_simple(1, &size, NULL), list = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(list, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(list, H5D_FILL_TIME_NEVER);
    hid_t data =
        H5Dcreate2(file->h5, "data", H5T_NATIVE_UINT8, space, H5P_DEFAULT, list, H5P_DEFAULT);
    file->start = H5Dget_offset(data);
    kt_h5_close(data);
    kt_h5_close(list);
    kt_h5_close(space);
    if (file->start == HADDR_UNDEF || (file->fd = open(path, O_WRONLY | O_CLOEXEC)) < 0)
        return kt_h5_write_failed(err);
    /* Writing into reserved blocks is faster, and a full disk shows before any time is spent. */
    if (fallocate(file->fd, 0, (off_t)file->start, (off_t)file->size) < 0 && errno != EOPNOTSUPP)
        return kt_h5_write_failed(err);
    return 0;
}

int kt_chunk_file_create(struct kt_chunk_file *file, const char *path, uint64_t size,
                         struct kt_error *err)
{
    *file = (struct kt_chunk_file){ .fd = -1,
                                    .size = size,
                                    .h5 = kt_h5_create(path, "chunks", KT_FIRST_VERSION, err) };
    if (file->h5 < 0 || lay_out(file, path, err) < 0)
        return kt_chunk_file_finish(file, -1, NULL, 0, err);
    return 0;
}

int kt_chunk_file_finish(struct kt_chunk_file *file, int status, const struct kt_chunk_row *index,
                         size_t count, struct kt_error *err)
{
    /* A failed reservation may hold the disk's last blocks, which HDF5 needs to close the file. */
    if (file->fd >= 0 && status < 0 && ftruncate(file->fd, 0) < 0)
        errno = 0;
    if (file->fd >= 0 && close(file->fd) < 0 && status == 0)
        status = kt_h5_write_failed(err);
    if (status == 0)
        status = kt_h5_write_table(file->h5, "index", &kt_chunk_layout, index, count, err);
    status = kt_h5_finish(file->h5, status, err);
    file->fd = -1;
    file->h5 = H5I_INVALID_HID;
    return status;
}

int kt_chunk_file_open(struct kt_chunk_file *file, const char *path, struct kt_error *err)
{
    *file = (struct kt_chunk_file){ .fd = -1, .h5 = H5I_INVALID_HID };
    hid_t h5 = kt_h5_open(path, "chunks", err);
    if (h5 < 0)
        return -1;
    hid_t data = kt_h5_open_table(h5, "data", &kt_byte_layout, 0, &file->size, err);
    file->start = H5Dget_offset(data);
    kt_h5_close(data);
    kt_h5_close(h5);
    if (file->start == HADDR_UNDEF)
        return kt_h5_damaged("data", err);
    file->fd = open(path, O_RDONLY | O_CLOEXEC);
    return file->fd < 0 ? kt_fail(err, "%s", strerror(errno)) : 0;
}

int kt_chunk_rows_index(struct kt_chunk_row *rows, size_t count, struct kt_map *by_digest,
                        struct kt_error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct kt_map_entry *entry = kt_map_put(by_digest, rows[i].digest.low, rows[i].digest.high);
        if (!entry)
            return kt_no_memory(err);
        entry->pointer = &rows[i];
    }
    return 0;
}
