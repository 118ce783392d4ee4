#include "common/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int kt_path(char path[PATH_MAX], struct kt_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_start() above
    int length = vsnprintf(path, PATH_MAX, format, args);
    va_end(args);
    if (length < 0 || length >= PATH_MAX)
        return kt_fail(err, "the path '%.60s...' is longer than %d bytes", path, PATH_MAX - 1);
    return 0;
}

int kt_make_folder(const char *path, struct kt_error *err)
{
    char partial[PATH_MAX];
    if (kt_path(partial, err, "%s/", path) < 0)
        return -1;
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        struct stat info;
        *slash = '\0';
        if (mkdir(partial, 0777) < 0) {
            int cause = errno == EEXIST ? ENOTDIR : errno;
            if (stat(partial, &info) < 0 || !S_ISDIR(info.st_mode))
                return kt_fail(err, "cannot make the folder '%s': %s", partial, strerror(cause));
        }
        *slash = '/';
    }
    return 0;
}

int kt_make_temporary_folder(char path[PATH_MAX], struct kt_error *err)
{
    const char *parent = getenv("TMPDIR");
    if (kt_path(path, err, "%s/ktrace.XXXXXX", parent && *parent ? parent : "/tmp") < 0)
        return -1;
    return mkdtemp(path) ? 0
                         : kt_fail_unavailable(err, "cannot make '%s': %s", path, strerror(errno));
}

int kt_folder_of(const char *path, char folder[PATH_MAX], struct kt_error *err)
{
    if (!realpath(path, folder))
        return kt_fail(err, "cannot find '%s': %s", path, strerror(errno));
    char *slash = strrchr(folder, '/');
    slash[slash == folder] = '\0';
    return 0;
}

int kt_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (n < 0 && errno != EINTR)
            return -1;
        done += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

int kt_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (n == 0)
            errno = ENODATA;
        if (n <= 0 && errno != EINTR)
            return -1;
        done += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

int kt_read_file(const char *path, uint64_t limit, char **bytes, size_t *size, struct kt_error *err)
{
    struct stat info;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), status = 0;
    *bytes = NULL;
    if (fd < 0)
        return kt_fail(err, "cannot read '%s': %s", path, strerror(errno));
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) || (uint64_t)info.st_size > limit)
        status = kt_fail(err, "cannot read '%s': it is not a regular file of at most %s", path,
                         kt_size_text(limit).text);
    else if (!(*bytes = calloc((*size = (size_t)info.st_size) + 1, 1)))
        status = kt_no_memory(err);
    else if (kt_read_at(fd, *bytes, *size, 0) < 0)
        status = kt_fail(err, "cannot read '%s': %s", path, strerror(errno));
    close(fd);
    if (status < 0) {
        free(*bytes);
        *bytes = NULL;
    }
    return status;
}

bool kt_is_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

bool kt_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

void kt_remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int kt_atomic_file_begin(struct kt_atomic_file *file, const char *path, struct kt_error *err)
{
    struct stat info;
    if (!*path)
        return kt_fail(err, "the name of the file to write is empty");
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return kt_fail(err, "cannot write '%s': it is not a regular file", path);
    if (kt_path(file->path, err, "%s", path) < 0 ||
        kt_path(file->temporary, err, "%s.%d" KT_PARTIAL_SUFFIX, path, gettid()) < 0)
        return -1;
    unlink(file->temporary); /* left by a dead process that had this id */
    return 0;
}

int kt_atomic_file_end(struct kt_atomic_file *file, int status, struct kt_error *err)
{
    if (status == 0 && rename(file->temporary, file->path) < 0)
        status = kt_fail(err, "cannot write '%s': %s", file->path, strerror(errno));
    /* HDF5 keeps a file open when it fails to close it, so unlinking alone frees no space. */
    if (status < 0 && (truncate(file->temporary, 0) == 0 || errno != ENOENT))
        unlink(file->temporary);
    return status;
}

int kt_write_file(const char *path, kt_file_writer *write, const void *what, struct kt_error *err)
{
    struct kt_atomic_file file;
    if (kt_atomic_file_begin(&file, path, err) < 0)
        return -1;
    FILE *out = fopen(file.temporary, "wxe");
    if (!out)
        return kt_fail(err, "cannot write '%s': %s", path, strerror(errno));
    int status = write(out, what, err);
    bool failed = ferror(out);
    if ((fclose(out) != 0 || failed) && status == 0)
        status = kt_fail_unavailable(err, "cannot write '%s': %s", path, strerror(errno));
    return kt_atomic_file_end(&file, status, err);
}
