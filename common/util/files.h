/* Paths, folders and files. A file that ktrace writes appears whole or not at all: it is written
 * under a temporary name, closed, and then renamed. */
#ifndef KT_FILES_H
#define KT_FILES_H

#include <limits.h>
#include <stdio.h>

#include "common/util/base.h"
#include "common/util/error.h"

/* Formats a path as snprintf() does, but fails when it does not fit. */
int kt_path(char path[PATH_MAX], struct kt_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Makes a folder and any missing parents. */
int kt_make_folder(const char *path, struct kt_error *err);
/* Makes a new folder under $TMPDIR that only this user can enter. */
int kt_make_temporary_folder(char path[PATH_MAX], struct kt_error *err);
/* Gives the absolute path of the folder that holds `path`, after resolving symbolic links. */
int kt_folder_of(const char *path, char folder[PATH_MAX], struct kt_error *err);

/* These repeat pwrite() or pread() until all bytes are done. They set errno on failure, to
 * ENODATA if the file ends first. */
int kt_write_at(int fd, const void *data, size_t size, uint64_t offset);
int kt_read_at(int fd, void *data, size_t size, uint64_t offset);

/* Reads a whole regular file of at most `limit` bytes, and puts a zero byte after it. The caller
 * frees *bytes. */
int kt_read_file(const char *path, uint64_t limit, char **bytes, size_t *size,
                 struct kt_error *err);
bool kt_is_file(const char *path);
bool kt_is_folder(const char *path);
/* Removes a folder with all that it holds. It does not follow symbolic links. */
void kt_remove_tree(const char *path);

struct kt_atomic_file {
    char path[PATH_MAX];      /* where the file will appear */
    char temporary[PATH_MAX]; /* where to write it */
};
#define KT_PARTIAL_SUFFIX ".part"

/* Chooses the temporary name, beside `path`. The caller creates that file. */
int kt_atomic_file_begin(struct kt_atomic_file *file, const char *path, struct kt_error *err);
/* Renames the temporary file if `status` is 0, and removes it otherwise. Returns the final
 * status. */
int kt_atomic_file_end(struct kt_atomic_file *file, int status, struct kt_error *err);

typedef int kt_file_writer(FILE *out, const void *what, struct kt_error *err);
/* Writes a file atomically. This function checks the stream for errors, so `write` need not. */
int kt_write_file(const char *path, kt_file_writer *write, const void *what, struct kt_error *err);

#endif
