#include "replay/code/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/files.h"

#define SIZE_LIMIT (256 * KT_MIB)
#define CUTS_LIMIT (16 * KT_GIB)

/* The cache holds code that will run, so it must be a folder that only this user can write. */
static bool find_folder(char folder[PATH_MAX])
{
    struct kt_error ignored;
    struct stat info;
    const char *base = getenv("XDG_CACHE_HOME"), *below = "";
    if (!base || base[0] != '/') {
        base = getenv("HOME");
        below = "/.cache";
    }
    if (!base || kt_path(folder, &ignored, "%s%s", base, below) < 0 ||
        kt_make_folder(folder, &ignored) < 0 ||
        kt_path(folder, &ignored, "%s%s/ktrace", base, below) < 0)
        return false;
    mkdir(folder, S_IRWXU);
    return stat(folder, &info) == 0 && info.st_uid == geteuid() &&
           !(info.st_mode & (S_IWGRP | S_IWOTH));
}

static bool find_file(struct kt_digest key, const char *suffix, char folder[PATH_MAX],
                      char path[PATH_MAX])
{
    return find_folder(folder) &&
           kt_path(path, &(struct kt_error){ 0 }, "%s/%016" PRIx64 "%016" PRIx64 ".%s", folder,
                   key.high, key.low, suffix) == 0;
}

/* A file ends with a checksum of the bytes before it. */
char *kt_cache_get(struct kt_digest key, const char *suffix, size_t *size)
{
    char folder[PATH_MAX], path[PATH_MAX], *bytes;
    uint64_t checksum;
    if (!find_file(key, suffix, folder, path) ||
        kt_read_file(path, SIZE_LIMIT, &bytes, size, &(struct kt_error){ 0 }) < 0)
        return NULL;
    if (*size >= sizeof(checksum)) {
        *size -= sizeof(checksum);
        memcpy(&checksum, bytes + *size, sizeof(checksum));
        bytes[*size] = '\0';
        if (checksum == kt_hash(bytes, *size)) {
            utimensat(AT_FDCWD, path, NULL, 0); /* marks it as recently used */
            return bytes;
        }
    }
    free(bytes);
    return NULL;
}

struct entry {
    char name[NAME_MAX + 1];
    uint64_t used, size;
};

static int newest_first(const void *a, const void *b)
{
    return kt_order(((const struct entry *)b)->used, ((const struct entry *)a)->used);
}

static void trim(const char *path, uint64_t limit)
{
    KT_ARRAY(struct entry) entries = { 0 };
    DIR *folder = opendir(path);
    uint64_t total = 0;
    if (!folder)
        return;
    for (struct dirent *file; (file = readdir(folder));) {
        struct stat info;
        struct entry *entry;
        if (fstatat(dirfd(folder), file->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(info.st_mode) || !(entry = KT_PUSH(entries)))
            continue;
        snprintf(entry->name, sizeof(entry->name), "%s", file->d_name);
        entry->used = (uint64_t)info.st_mtime;
        entry->size = (uint64_t)info.st_size;
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(*entries.items), newest_first);
    KT_EACH (entry, entries)
        if ((total += entry->size) > limit)
            unlinkat(dirfd(folder), entry->name, 0);
    closedir(folder);
    free(entries.items);
}

struct content {
    const void *bytes;
    size_t size;
};

static int write_content(FILE *out, const void *what, struct kt_error *err)
{
    const struct content *content = what;
    uint64_t checksum = kt_hash(content->bytes, content->size);
    (void)err;
    fwrite(content->bytes, 1, content->size, out);
    fwrite(&checksum, sizeof(checksum), 1, out);
    return 0;
}

void kt_cache_put(struct kt_digest key, const char *suffix, const void *bytes, size_t size)
{
    char folder[PATH_MAX], path[PATH_MAX];
    if (size < SIZE_LIMIT / 2 && find_file(key, suffix, folder, path) &&
        kt_write_file(path, write_content, &(struct content){ bytes, size },
                      &(struct kt_error){ 0 }) == 0)
        trim(folder, SIZE_LIMIT);
}

int kt_cache_find_cut(struct kt_digest key, uint64_t launch, char path[PATH_MAX], bool *exists,
                      struct kt_error *err)
{
    char cache[PATH_MAX], folder[PATH_MAX];
    if (!find_folder(cache))
        return kt_fail_unavailable(err, "ktrace has no cache to cut it into: set XDG_CACHE_HOME to "
                                        "a folder of your own");
    if (kt_path(folder, err, "%s/cuts", cache) < 0 ||
        kt_path(path, err, "%s/%" PRIu64 "-%016" PRIx64 "%016" PRIx64 ".h5", folder, launch,
                key.high, key.low) < 0)
        return -1;
    mkdir(folder, S_IRWXU);
    if (!(*exists = utimensat(AT_FDCWD, path, NULL, 0) == 0))
        trim(folder, CUTS_LIMIT);
    return 0;
}
