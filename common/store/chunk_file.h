/* A chunk file: an HDF5 file whose one large dataset is contiguous. HDF5 takes a global lock, so
 * it only lays the file out; the bytes go in and out by pwrite() and pread(), from any thread. */
#ifndef KT_CHUNK_FILE_H
#define KT_CHUNK_FILE_H

#include "common/store/h5.h"
#include "common/util/map.h"

struct kt_chunk_file {
    int fd;
    uint64_t start, size; /* of the data in the file */
    hid_t h5;             /* while it is being written */
};

int kt_chunk_file_path(char path[PATH_MAX], const char *process_folder, uint64_t number,
                       struct kt_error *err);

/* On failure these two leave nothing to close. */
int kt_chunk_file_create(struct kt_chunk_file *file, const char *path, uint64_t size,
                         struct kt_error *err);
int kt_chunk_file_open(struct kt_chunk_file *file, const char *path, struct kt_error *err);
/* Ends a created file, and writes its index if `status` is 0. Returns the final status. */
int kt_chunk_file_finish(struct kt_chunk_file *file, int status, const struct kt_chunk_row *index,
                         size_t count, struct kt_error *err);

/* Makes each row's digest lead to the row. */
int kt_chunk_rows_index(struct kt_chunk_row *rows, size_t count, struct kt_map *by_digest,
                        struct kt_error *err);

#endif
