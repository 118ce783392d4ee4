/* A chunk file holds chunks that the captures of one process share. It is an HDF5 file with one
 * large, contiguous dataset. HDF5 has a global lock, so it only lays the file out. The bytes are
 * transferred with pwrite() and pread(), which several threads can call at once. */
#ifndef KT_CHUNK_FILE_H
#define KT_CHUNK_FILE_H

#include <limits.h>

#include "common/format/schema.h"
#include "common/util/error.h"
#include "common/util/map.h"

int kt_chunk_file_path(char path[PATH_MAX], const char *process_folder, uint64_t number,
                       struct kt_error *err);

struct kt_chunk_writer;

/* Begins the chunk file `number` of a process, with room for `size` bytes. It has a temporary name
 * until it is finished. A failure leaves no file behind. */
int kt_chunk_writer_new(const char *process_folder, uint64_t number, uint64_t size,
                        struct kt_chunk_writer **out, struct kt_error *err);
/* Writes bytes at an offset in the data. Several threads may do so at once. */
int kt_chunk_writer_write(const struct kt_chunk_writer *writer, uint64_t offset, const void *data,
                          size_t size, struct kt_error *err);
/* If `status` is 0, writes the index and gives the file its name; otherwise removes the file.
 * Frees the writer, which may be NULL, and returns the final status. */
int kt_chunk_writer_finish(struct kt_chunk_writer *writer, int status,
                           const struct kt_chunk_row *index, size_t count, struct kt_error *err);

/* A chunk file that is open for reading. */
struct kt_chunk_file {
    int fd;               /* the caller closes it; -1 after a failure to open */
    uint64_t start, size; /* where the data lies in the file */
};
int kt_chunk_file_open(struct kt_chunk_file *file, const char *path, struct kt_error *err);

/* Fills `by_digest` with a pointer to each row, keyed by the row's digest. */
int kt_chunk_rows_index(struct kt_chunk_row *rows, size_t count, struct kt_map *by_digest,
                        struct kt_error *err);

#endif
