/* Paths, folders and files. Those that ktrace writes appear whole or not at all: write a file,
 * close it, rename it. */
#ifndef KT_FILES_H
#define KT_FILES_H

#include <limits.h>
#include <stdio.h>

#include "common/util/base.h"
#include "common/util/error.h"

/* snprintf() into a path, failing when it does not fit. */
int kt_path(char path[PATH_MAX], struct kt_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Makes a folder and any missing parents. */
int kt_make_folder(const char *path, struct kt_error *err);
/* A new, private one under $TMPDIR. */
int kt_make_temporary_folder(char path[PATH_MAX], struct kt_error *err);
/* The folder that holds `path`, with links resolved. */
int kt_folder_of(const char *path, char folder[PATH_MAX], struct kt_error *err);

/* Both go on until all is done, and set errno on failure (ENODATA at the end of the file). */
int kt_write_at(int fd, const void *data, size_t size, uint64_t offset);
int kt_read_at(int fd, void *data, size_t size, uint64_t offset);

/* All of a regular file of at most `limit` bytes, and a zero after it. The caller frees *bytes. */
int kt_read_file(const char *path, uint64_t limit, char **bytes, size_t *size,
                 struct kt_error *err);
bool kt_is_file(const char *path);
bool kt_is_folder(const char *path);
/* Removes a folder with all that it holds. Does not follow links. */
void kt_remove_tree(const char *path);

struct kt_atomic_file {
    char path[PATH_MAX];      /* where the file will appear */
    char temporary[PATH_MAX]; /* where to write it */
};
#define KT_PARTIAL_SUFFIX ".part"

int kt_atomic_file_begin(struct kt_atomic_file *file, const char *path, struct kt_error *err);
/* Publishes the file when `status` is 0 and removes it otherwise. Returns the final status. */
int kt_atomic_file_end(struct kt_atomic_file *file, int status, struct kt_error *err);

typedef int kt_file_writer(FILE *out, const void *what, struct kt_error *err);
/* Writes a file through a file. `write` need not check its output for errors. */
int kt_write_file(const char *path, kt_file_writer *write, const void *what, struct kt_error *err);

#endif
