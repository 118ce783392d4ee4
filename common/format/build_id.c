#include "common/format/build_id.h"

#include <elf.h>
#include <stdio.h>
#include <sys/stat.h>

bool kt_build_from_notes(const void *notes, size_t size, char build[KT_BUILD_SIZE])
{
    const unsigned char *bytes = notes;
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof(note) <= size;) {
        memcpy(&note, bytes + at, sizeof(note));
        size_t name = at + sizeof(note), id = name + kt_round_up(note.n_namesz, 4);
        at = id + kt_round_up(note.n_descsz, 4);
        if (at > size || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
            memcmp(bytes + name, "GNU", sizeof("GNU")) != 0 || !note.n_descsz ||
            note.n_descsz >= KT_BUILD_SIZE / 2)
            continue;
        for (size_t i = 0; i < note.n_descsz; i++)
            snprintf(build + 2 * i, 3, "%02x", bytes[id + i]);
        return true;
    }
    return false;
}

void kt_build_from_file(const char *path, char build[KT_BUILD_SIZE])
{
    struct stat info;
    build[0] = '\0';
    if (stat(path, &info) == 0)
        snprintf(build, KT_BUILD_SIZE, "%lld@%lld.%09ld", (long long)info.st_size,
                 (long long)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}
