#include "common/store/chunk_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_table.h"
#include "common/util/files.h"

struct kt_chunk_writer {
    struct kt_atomic_file output;
    hid_t h5;
    int fd;         /* a second descriptor of the same file, for pwrite() */
    uint64_t start; /* where the data begins in the file */
};

int kt_chunk_file_path(char path[PATH_MAX], const char *process_folder, uint64_t number,
                       struct kt_error *err)
{
    return kt_path(path, err, "%s/" KT_CHUNKS_FOLDER "/%" PRIu64 ".h5", process_folder, number);
}

static int lay_out(struct kt_chunk_writer *writer, hsize_t size, struct kt_error *err)
{
    const char *path = writer->output.temporary;
    if ((writer->h5 = kt_h5_create(path, "chunks", KT_FIRST_VERSION, err)) < 0)
        return -1;
    hid_t space = H5Screate_simple(1, &size, NULL), list = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(list, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(list, H5D_FILL_TIME_NEVER);
    hid_t data =
        H5Dcreate2(writer->h5, "data", H5T_NATIVE_UINT8, space, H5P_DEFAULT, list, H5P_DEFAULT);
    writer->start = H5Dget_offset(data);
    kt_h5_close(data);
    kt_h5_close(list);
    kt_h5_close(space);
    if (writer->start == HADDR_UNDEF || (writer->fd = open(path, O_WRONLY | O_CLOEXEC)) < 0)
        return kt_h5_write_failed(err);
    /* Writing into reserved blocks is faster, and a full disk shows before any time is spent. */
    if (fallocate(writer->fd, 0, (off_t)writer->start, (off_t)size) < 0 && errno != EOPNOTSUPP)
        return kt_h5_write_failed(err);
    return 0;
}

int kt_chunk_writer_new(const char *process_folder, uint64_t number, uint64_t size,
                        struct kt_chunk_writer **out, struct kt_error *err)
{
    char path[PATH_MAX];
    if (kt_make_subfolder(path, process_folder, KT_CHUNKS_FOLDER, err) < 0 ||
        kt_chunk_file_path(path, process_folder, number, err) < 0)
        return -1;
    struct kt_chunk_writer *writer = malloc(sizeof(*writer));
    if (!writer)
        return kt_no_memory(err);
    *writer = (struct kt_chunk_writer){ .h5 = H5I_INVALID_HID, .fd = -1 };
    if (kt_atomic_file_begin(&writer->output, path, err) < 0 || lay_out(writer, size, err) < 0)
        return kt_chunk_writer_finish(writer, -1, NULL, 0, err);
    *out = writer;
    return 0;
}

int kt_chunk_writer_write(const struct kt_chunk_writer *writer, uint64_t offset, const void *data,
                          size_t size, struct kt_error *err)
{
    if (kt_write_at(writer->fd, data, size, writer->start + offset) < 0)
        return kt_h5_write_failed(err);
    return 0;
}

int kt_chunk_writer_finish(struct kt_chunk_writer *writer, int status,
                           const struct kt_chunk_row *index, size_t count, struct kt_error *err)
{
    if (!writer)
        return status;
    /* A failed reservation may hold the disk's last blocks, which HDF5 needs to close the file. */
    if (writer->fd >= 0 && status < 0 && ftruncate(writer->fd, 0) < 0)
        errno = 0;
    if (writer->fd >= 0 && close(writer->fd) < 0 && status == 0)
        status = kt_h5_write_failed(err);
    if (status == 0)
        status = kt_h5_write_table(writer->h5, "index", &kt_chunk_layout, index, count, err);
    status = kt_h5_finish(writer->h5, status, err);
    status = kt_atomic_file_end(&writer->output, status, err);
    free(writer);
    return status;
}

int kt_chunk_file_open(struct kt_chunk_file *file, const char *path, struct kt_error *err)
{
    *file = (struct kt_chunk_file){ .fd = -1 };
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
