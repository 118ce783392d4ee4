#include "common/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static kt_temporary_observer *temporary_observer;

void kt_observe_temporaries(kt_temporary_observer *observer)
{
    temporary_observer = observer;
}

void kt_announce_temporary(const char *path, bool in_use)
{
    if (temporary_observer)
        temporary_observer(path, in_use);
}

enum kt_exit kt_exit_code_of_errno(int cause)
{
    static const int of_the_machine[] = { ENOSPC, EDQUOT, EFBIG, EIO, EMFILE, ENFILE, ENOMEM };
    for (size_t i = 0; i < KT_COUNT(of_the_machine); i++)
        if (cause == of_the_machine[i])
            return KT_EXIT_UNAVAILABLE;
    return KT_EXIT_BAD_INPUT;
}

int kt_fail_to_write(const char *path, struct kt_error *err)
{
    kt_error_set(err, kt_exit_code_of_errno(errno), "cannot write '%s': %s", path, strerror(errno));
    return -1;
}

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

static int make_one_folder(const char *path, struct kt_error *err)
{
    if (mkdir(path, 0777) == 0)
        return 0;
    int cause = errno == EEXIST ? ENOTDIR : errno;
    if (kt_is_folder(path))
        return 0;
    kt_error_set(err, kt_exit_code_of_errno(cause), "cannot make the folder '%s': %s", path,
                 strerror(cause));
    return -1;
}

int kt_make_folder(const char *path, struct kt_error *err)
{
    char partial[PATH_MAX];
    if (kt_path(partial, err, "%s/", path) < 0)
        return -1;
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (make_one_folder(partial, err) < 0)
            return -1;
        *slash = '/';
    }
    return 0;
}

int kt_make_subfolder(char path[PATH_MAX], const char *parent, const char *name,
                      struct kt_error *err)
{
    if (access(parent, F_OK) < 0 && errno == ENOENT)
        return kt_fail_unavailable(err, "'%s' was moved or deleted", parent);
    return kt_path(path, err, "%s/%s", parent, name) < 0 ? -1 : make_one_folder(path, err);
}

static int temporary_name(char path[PATH_MAX], struct kt_error *err)
{
    const char *parent = getenv("TMPDIR");
    return kt_path(path, err, "%s/ktrace.XXXXXX", parent && *parent ? parent : "/tmp");
}

FILE *kt_open_scratch_file(void)
{
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    int fd = temporary_name(path, &(struct kt_error){ 0 }) < 0 ? -1 : mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    unlink(path);
    FILE *file = fdopen(fd, "w+");
    if (!file)
        close(fd);
    return file;
}

int kt_make_temporary_folder(char path[PATH_MAX], struct kt_error *err)
{
    sigset_t all, before;
    if (temporary_name(path, err) < 0)
        return -1;
    /* A signal that came before the observer knew the folder's name would leave it behind. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int cause = mkdtemp(path) ? 0 : errno;
    if (!cause)
        kt_announce_temporary(path, true);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return cause ? kt_fail_unavailable(err, "cannot make '%s': %s", path, strerror(cause)) : 0;
}

void kt_remove_temporary_folder(const char *path)
{
    kt_remove_tree(path);
    kt_announce_temporary(path, false);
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

/* These names are links to whatever a descriptor is open on, which may be a regular file. Renaming
 * a file to such a name would replace the link. */
static bool names_descriptor(const char *path)
{
    return !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr") ||
           (kt_starts_with(path, "/dev/fd/") && !strchr(path + strlen("/dev/fd/"), '/')) ||
           (kt_starts_with(path, "/proc/self/fd/") &&
            !strchr(path + strlen("/proc/self/fd/"), '/'));
}

bool kt_is_stream(const char *path)
{
    struct stat info;
    return names_descriptor(path) ||
           (stat(path, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISCHR(info.st_mode)));
}

int kt_check_writable(const char *path, struct kt_error *err)
{
    char folder[PATH_MAX];
    struct stat info;
    const char *slash = strrchr(path, '/');
    if (!*path)
        return kt_fail(err, "the name of the file to write is empty");
    if (names_descriptor(path) || (stat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return kt_fail(err, "cannot write '%s': it is not a regular file", path);
    if (kt_path(folder, err, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path) < 0)
        return -1;
    /* A container's filter may refuse the check itself with EPERM. Writing then has to tell. */
    if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) < 0 && errno != EPERM)
        return kt_fail_to_write(path, err);
    return 0;
}

int kt_atomic_file_begin(struct kt_atomic_file *file, const char *path, struct kt_error *err)
{
    if (kt_check_writable(path, err) < 0 || kt_path(file->path, err, "%s", path) < 0 ||
        kt_path(file->temporary, err, "%s.%d" KT_PARTIAL_SUFFIX, path, (int)syscall(SYS_gettid)) <
            0)
        return -1;
    unlink(file->temporary); /* left by a dead process that had this id */
    kt_announce_temporary(file->temporary, true);
    return 0;
}

int kt_atomic_file_end(struct kt_atomic_file *file, int status, struct kt_error *err)
{
    if (status == 0 && rename(file->temporary, file->path) < 0)
        status = kt_fail_to_write(file->path, err);
    /* HDF5 keeps a file open when it fails to close it, so unlinking alone frees no space. */
    if (status < 0 && (truncate(file->temporary, 0) == 0 || errno != ENOENT))
        unlink(file->temporary);
    kt_announce_temporary(file->temporary, false);
    return status;
}

/* `out` is NULL if opening it has just failed. */
static int write_and_close(FILE *out, const char *path, kt_file_writer *write, const void *what,
                           struct kt_error *err)
{
    if (!out)
        return kt_fail_to_write(path, err);
    int status = write(out, what, err);
    bool failed = ferror(out);
    if ((fclose(out) != 0 || failed) && status == 0)
        status = kt_fail_unavailable(err, "cannot write '%s': %s", path, strerror(errno));
    return status;
}

int kt_write_file(const char *path, kt_file_writer *write, const void *what, struct kt_error *err)
{
    struct kt_atomic_file file;
    if (kt_atomic_file_begin(&file, path, err) < 0)
        return -1;
    int status = write_and_close(fopen(file.temporary, "wxe"), path, write, what, err);
    return kt_atomic_file_end(&file, status, err);
}

int kt_write_bytes(FILE *out, const void *what, struct kt_error *err)
{
    const struct kt_bytes *bytes = what;
    (void)err;
    fwrite(bytes->data, 1, bytes->size, out);
    return 0;
}

int kt_write_output(const char *path, kt_file_writer *write, const void *what, struct kt_error *err)
{
    if (!strcmp(path, "/dev/stdout"))
        return write(stdout, what, err);
    if (!kt_is_stream(path))
        return kt_write_file(path, write, what, err);
    /* The stream may be stdout under another name, and must then follow what was printed. */
    fflush(stdout);
    return write_and_close(fopen(path, "ae"), path, write, what, err);
}
