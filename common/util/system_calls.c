#include "common/util/system_calls.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

void kt_each_name(int folder, void (*visit)(int folder, const char *name, void *opaque),
                  void *opaque)
{
    _Alignas(struct dirent64) char entries[1024];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0;)
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                visit(folder, entry->d_name, opaque);
            at += entry->d_reclen;
        }
}

static void close_named(int folder, const char *name, void *first)
{
    int fd = 0;
    for (; *name; name++)
        fd = fd * 10 + (*name - '0');
    if (fd >= *(const int *)first && fd != folder)
        syscall(SYS_close, fd);
}

/* Linux has had close_range() only since 5.9, and the limit on descriptors can be a billion, so
 * the open ones are listed. */
void kt_close_from(int first)
{
    syscall(SYS_close, first); /* leaves room for the folder's descriptor in a full table */
    int folder = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
    kt_each_name(folder, close_named, &first);
    syscall(SYS_close, folder);
}
