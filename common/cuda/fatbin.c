#include "common/cuda/fatbin.h"

#include <string.h>

#define FATBIN_MAGIC 0xba55ed50
#define ENTRY_IS_CUBIN 2

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size; /* of the entries that follow */
};

struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size; /* of the code that follows */
    uint32_t unused[3];
    uint32_t capability;
};

size_t kt_fatbin_size(const void *bytes, size_t room)
{
    struct fatbin_header header;
    if (room < sizeof(header))
        return 0;
    memcpy(&header, bytes, sizeof(header));
    bool is_fatbin = header.magic == FATBIN_MAGIC && header.version == 1 &&
                     header.header_size == sizeof(header) && header.size <= room - sizeof(header);
    return is_fatbin ? sizeof(header) + header.size : 0;
}

/* A cubin runs on GPUs of its own major version, from its minor version on. */
const void *kt_fatbin_find_cubin(const void *fatbin, uint32_t capability, size_t *size)
{
    struct fatbin_header header;
    struct entry_header entry;
    const char *entries = (const char *)fatbin + sizeof(header), *found = NULL;
    uint32_t lowest = capability / 10 * 10;
    memcpy(&header, fatbin, sizeof(header));
    for (uint64_t at = 0; header.size - at >= sizeof(entry); at += entry.header_size + entry.size) {
        memcpy(&entry, entries + at, sizeof(entry));
        if (entry.header_size < sizeof(entry) || entry.header_size > header.size - at ||
            entry.size > header.size - at - entry.header_size)
            break;
        if (entry.kind == ENTRY_IS_CUBIN && entry.capability >= lowest &&
            entry.capability <= capability) {
            found = entries + at + entry.header_size;
            *size = entry.size;
            lowest = entry.capability;
        }
    }
    return found;
}
