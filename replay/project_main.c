/* What a generated project needs beyond `ktrace replay`: its data comes from plain files. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "replay/restore.h"

/* Beside the program, so that the project can be moved, and run from anywhere. */
static int open_beside(const char *name, uint64_t *size, struct kt_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct stat info;
    if (kt_folder_of("/proc/self/exe", folder, err) < 0 ||
        kt_path(path, err, "%s/%s", folder, name) < 0)
        return -1;
    int fd = stat(path, &info) < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return kt_fail(err, "cannot read '%s': %s", path, strerror(errno));
    *size = (uint64_t)info.st_size;
    return fd;
}

static int read_region(const struct kt_replay *replay, size_t index, enum kt_moment moment,
                       uint64_t offset, void *data, uint64_t size, struct kt_error *err)
{
    const struct kt_region *region = &replay->regions[index];
    const char *name = moment == KT_AFTER && region->after ? region->after : region->before;
    uint64_t file_size;
    if (!name)
        return 1;
    int fd = open_beside(name, &file_size, err), status = 0;
    if (fd < 0)
        return -1;
    if (file_size != region->size)
        status =
            kt_fail(err, "'%s' has %" PRIu64 " bytes, not %" PRIu64, name, file_size, region->size);
    else if (kt_read_at(fd, data, size, offset) < 0)
        status = kt_fail(err, "cannot read '%s': %s", name, strerror(errno));
    close(fd);
    return status;
}

static int read_cubin(const char *name, void **image, struct kt_error *err)
{
    uint64_t size;
    int fd = open_beside(name, &size, err), status = 0;
    if (fd < 0)
        return -1;
    if (!(*image = calloc(size + 1, 1)) || kt_read_at(fd, *image, size, 0) < 0)
        status = kt_fail(err, "cannot read '%s': %s", name, strerror(errno));
    close(fd);
    return status;
}

static int read_flags(struct kt_replay *replay, char **argv, struct kt_error *err)
{
    for (char **flag = argv + 1; *flag; flag++) {
        if (strcmp(*flag, "--move") == 0)
            replay->move = true;
        else if (strcmp(*flag, "--once") == 0)
            replay->once = true;
        else if (strcmp(*flag, "--time") == 0)
            replay->time = true;
        else if (strcmp(*flag, "--warm") == 0)
            replay->time = replay->warm = true;
        else
            return kt_fail(err, "usage: %s [--move] [--once] [--time] [--warm]", argv[0]);
    }
    return 0;
}

int kt_replay_main(struct kt_replay *replay, const char *cubin_file, char **argv)
{
    struct kt_report report;
    struct kt_error err;
    void *cubin = NULL;
    replay->read = read_region;
    replay->argv = argv;
    int status = read_flags(replay, argv, &err) < 0 ? -1 : read_cubin(cubin_file, &cubin, &err);
    replay->cubin = cubin;
    if (status == 0 && (status = kt_replay_run(replay, &report, &err)) == 0)
        kt_report_print(replay, &report);
    else
        kt_say("%s", err.message);
    free(cubin);
    return (int)(status < 0 ? err.exit_code : kt_verdict_exit_code(report.verdict));
}
