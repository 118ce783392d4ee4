#include "common/store/h5/h5_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/files.h"

#ifndef H5_HAVE_THREADSAFE
#error "ktrace needs a thread-safe HDF5, such as Debian's, Ubuntu's or conda-forge's"
#endif

#define OBJECT_LIMIT (4 << 20)

/* The root attributes that every file has. */
struct stamp {
    char format[32];
    uint32_t version;
};

static const struct kt_field stamp_fields[] = {
    { "format", offsetof(struct stamp, format), 32, KT_FIELD_TEXT, NULL, false },
    { "version", offsetof(struct stamp, version), 4, KT_FIELD_U32, NULL, false },
};
static const struct kt_layout stamp_layout = { sizeof(struct stamp), stamp_fields,
                                               KT_COUNT(stamp_fields) };

static void start_library(void)
{
    H5dont_atexit();          /* HDF5's exit handler crashes on a file that failed to close */
    H5PLset_loading_state(0); /* a file must not make HDF5 load a plugin */
}

static herr_t take_errno(unsigned depth, const H5E_error2_t *error, void *unused)
{
    static const char mark[] = ", errno = ";
    const char *found = error->desc ? strstr(error->desc, mark) : NULL;
    (void)depth, (void)unused;
    if (found)
        errno = (int)strtol(found + strlen(mark), NULL, 10);
    return found != NULL;
}

/* HDF5 puts the time into its message about a failed write, and on a machine with no time zone
 * file that overwrites errno. The message has the first value. */
static herr_t restore_errno(hid_t stack, void *unused)
{
    return H5Ewalk2(stack, H5E_WALK_UPWARD, take_errno, unused) < 0 ? -1 : 0;
}

static hid_t access_list(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    /* This also silences HDF5, which is done thread by thread. */
    H5Eset_auto2(H5E_DEFAULT, restore_errno, NULL);
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(list, false, true);
    return list;
}

hid_t kt_h5_create(const char *path, const char *kind, uint32_t version, struct kt_error *err)
{
    /* The 1.10 format is the first in which chunk indexes have checksums too. */
    hid_t list = access_list();
    H5Pset_libver_bounds(list, H5F_LIBVER_V110, H5F_LIBVER_V110);
    errno = 0;
    hid_t file = H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, list);
    kt_h5_close(list);
    if (file < 0)
        return kt_h5_write_failed(err);
    errno = 0;
    struct stamp stamp = { .version = version };
    snprintf(stamp.format, sizeof(stamp.format), "ktrace %s", kind);
    if (kt_h5_write_attributes(file, &stamp_layout, &stamp, err) < 0)
        return kt_h5_finish(file, -1, err);
    return file;
}

int kt_h5_finish(hid_t file, int status, struct kt_error *err)
{
    if (file >= 0 && H5Fclose(file) < 0 && status == 0)
        return kt_h5_write_failed(err);
    return status;
}

struct inspection {
    struct kt_error *err;
    size_t objects;
};

static int inspect_dataset(hid_t dataset, const char *name, struct kt_error *err)
{
    hid_t list = H5Dget_create_plist(dataset);
    H5D_layout_t layout = H5Pget_layout(list);
    int external = H5Pget_external_count(list);
    kt_h5_close(list);
    if (layout == H5D_VIRTUAL || external > 0)
        return kt_fail(err, "'%s' has external storage, which ktrace does not follow", name);
    return layout < 0 ? kt_h5_damaged(name, err) : 0;
}

static herr_t inspect_link(hid_t group, const char *name, const H5L_info_t *link, void *opaque)
{
    struct inspection *inspection = opaque;
    struct kt_error *err = inspection->err;
    if (link->type != H5L_TYPE_HARD)
        return kt_fail(err, "'%s' is an external or soft link, which ktrace does not follow", name);
    if (++inspection->objects > OBJECT_LIMIT || strchr(name, '/') != strrchr(name, '/'))
        return kt_fail(err, "it holds more than %d objects, or groups within groups", OBJECT_LIMIT);
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    int status = object < 0                           ? kt_h5_damaged(name, err)
                 : H5Iget_type(object) == H5I_DATASET ? inspect_dataset(object, name, err)
                                                      : 0;
    kt_h5_close(object);
    return status;
}

static int inspect(hid_t file, const char *kind, struct kt_error *err)
{
    struct stamp stamp = { 0 };
    if (H5Aexists(file, "format") < 0)
        return kt_h5_damaged("/", err);
    if (kt_h5_read_attributes(file, &stamp_layout, &stamp, err) < 0 ||
        strncmp(stamp.format, "ktrace ", 7) != 0 || !stamp.version)
        return kt_fail(err, "it is HDF5, but not a ktrace %s file", kind);
    if (stamp.version > KT_FORMAT_VERSION)
        return kt_fail(err, "format %u is newer than this build reads (up to %d); upgrade ktrace",
                       stamp.version, KT_FORMAT_VERSION);
    if (strcmp(stamp.format + 7, kind) != 0)
        return kt_fail(err, "it is a %s file, not a %s file", stamp.format, kind);
    struct inspection inspection = { .err = err };
    kt_h5_damaged("/", err); /* the error if the visit fails without a more exact one */
    return H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, inspect_link, &inspection) < 0 ? -1 : 0;
}

uint32_t kt_h5_version(hid_t file)
{
    struct stamp stamp = { 0 };
    kt_h5_read_attributes(file, &stamp_layout, &stamp, &(struct kt_error){ 0 });
    return stamp.version;
}

bool kt_h5_is_hdf5(const char *path)
{
    struct stat info;
    kt_h5_close(access_list());
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && H5Fis_hdf5(path) > 0;
}

bool kt_h5_is_of_kind(const char *path, const char *kind)
{
    struct stamp stamp = { 0 };
    hid_t list = access_list(),
          file = kt_is_file(path) ? H5Fopen(path, H5F_ACC_RDONLY, list) : H5I_INVALID_HID;
    if (file >= 0)
        kt_h5_read_attributes(file, &stamp_layout, &stamp, &(struct kt_error){ 0 });
    kt_h5_close(file);
    kt_h5_close(list);
    return kt_starts_with(stamp.format, "ktrace ") &&
           strncmp(stamp.format + 7, kind, sizeof(stamp.format) - 7) == 0;
}

/* HDF5 does not tell a file that is bad from one that the system would not open, as when the
 * process has too many open files. */
static int check_can_open(const char *path, struct kt_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0) {
        close(fd);
        return 0;
    }
    kt_error_set(err, kt_exit_code_of_errno(errno), "%s", strerror(errno));
    return -1;
}

hid_t kt_h5_open(const char *path, const char *kind, struct kt_error *err)
{
    struct stat info;
    if (stat(path, &info) < 0 || access(path, R_OK) < 0)
        return kt_fail(err, "%s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return kt_fail(err, "it is not a regular file");
    hid_t list = access_list(), file = H5Fopen(path, H5F_ACC_RDONLY, list);
    kt_h5_close(list);
    if (file < 0 && check_can_open(path, err) < 0)
        return -1;
    if (file < 0)
        return kt_fail(err, "%s",
                       kt_h5_is_hdf5(path) ? "it is truncated or damaged"
                                           : "it is not an HDF5 file");
    /* HDF5 leaves its descriptor open across exec, and a program with the library has children. */
    int *descriptor;
    if (H5Fget_vfd_handle(file, H5P_DEFAULT, (void **)&descriptor) >= 0)
        fcntl(*descriptor, F_SETFD, FD_CLOEXEC);
    if (inspect(file, kind, err) < 0) {
        kt_h5_close(file);
        return -1;
    }
    return file;
}
