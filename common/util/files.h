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
/* Makes the folder `name` in `parent`, and gives its path. Unlike kt_make_folder(), it fails if
 * `parent` has been moved or deleted. */
int kt_make_subfolder(char path[PATH_MAX], const char *parent, const char *name,
                      struct kt_error *err);
/* Like tmpfile(), but under $TMPDIR, and programs that are started do not inherit it. */
FILE *kt_open_scratch_file(void);
/* Makes a new folder under $TMPDIR that only this user can enter. The caller ends it with
 * kt_remove_temporary_folder(). */
int kt_make_temporary_folder(char path[PATH_MAX], struct kt_error *err);
void kt_remove_temporary_folder(const char *path);
/* Gives the absolute path of the folder that holds `path`, after resolving symbolic links. */
int kt_folder_of(const char *path, char folder[PATH_MAX], struct kt_error *err);

/* Returns the exit code for an errno value from writing a file. A full disk is the machine's
 * trouble, whereas a missing folder is the user's mistake. */
enum kt_exit kt_exit_code_of_errno(int cause);
/* Fails with "cannot write 'PATH': REASON", by errno. */
int kt_fail_to_write(const char *path, struct kt_error *err);

/* An observer hears of each partial file and scratch folder, as it comes into use and as it goes,
 * so that a program can remove them when a signal ends it. There is none at first. */
typedef void kt_temporary_observer(const char *path, bool in_use);
void kt_observe_temporaries(kt_temporary_observer *observer);
/* Tells the observer, if there is one. The functions of this file do so for what they make. */
void kt_announce_temporary(const char *path, bool in_use);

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

/* Fails as kt_atomic_file_begin() would, so that a command can refuse a path before long work. */
int kt_check_writable(const char *path, struct kt_error *err);
/* Chooses the temporary name, beside `path`. The caller creates that file. */
int kt_atomic_file_begin(struct kt_atomic_file *file, const char *path, struct kt_error *err);
/* Renames the temporary file if `status` is 0, and removes it otherwise. Returns the final
 * status. */
int kt_atomic_file_end(struct kt_atomic_file *file, int status, struct kt_error *err);

typedef int kt_file_writer(FILE *out, const void *what, struct kt_error *err);
/* Writes a file atomically. This function checks the stream for errors, so `write` need not. */
int kt_write_file(const char *path, kt_file_writer *write, const void *what, struct kt_error *err);

struct kt_bytes {
    const void *data;
    size_t size;
};
/* The writer of a file that holds a struct kt_bytes as it is. */
kt_file_writer kt_write_bytes;

/* Returns whether a path names a pipe, a device, or an open descriptor such as /dev/stdout. */
bool kt_is_stream(const char *path);
/* Writes to a path that the user gave: straight into a stream, and else as kt_write_file() does. */
int kt_write_output(const char *path, kt_file_writer *write, const void *what,
                    struct kt_error *err);

#endif
