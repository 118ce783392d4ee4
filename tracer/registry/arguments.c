#include "tracer/registry/arguments.h"

#include <string.h>

#define STRIDE 4

bool kt_argument_scan_next(struct kt_argument_scan *scan)
{
    uint64_t lowest = kt_max(scan->lowest, 1), word;
    uint64_t span = (scan->highest ? scan->highest : UINT64_MAX) - lowest;
    for (; scan->argument < scan->parameter_count; scan->argument++, scan->next_offset = 0) {
        struct kt_parameter parameter = scan->parameters[scan->argument];
        const unsigned char *bytes = scan->bytes + parameter.offset;
        for (uint32_t at = scan->next_offset; at + sizeof(word) <= parameter.size; at += STRIDE) {
            memcpy(&word, bytes + at, sizeof(word));
            if (word - lowest > span)
                continue;
            scan->word = word;
            scan->offset = at;
            scan->next_offset = at + STRIDE;
            return true;
        }
    }
    return false;
}
