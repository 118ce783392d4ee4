#include "tracer/registry/arguments.h"

#include <string.h>

#define STRIDE 4

bool kt_argument_scan_next(struct kt_argument_scan *scan)
{
    for (; scan->argument < scan->parameter_count; scan->argument++, scan->next_offset = 0) {
        struct kt_parameter parameter = scan->parameters[scan->argument];
        while (scan->next_offset + sizeof(scan->word) <= parameter.size) {
            scan->offset = scan->next_offset;
            scan->next_offset += STRIDE;
            memcpy(&scan->word, scan->bytes + parameter.offset + scan->offset, sizeof(scan->word));
            if (scan->word)
                return true;
        }
    }
    return false;
}
