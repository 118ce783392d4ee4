/* Scans a launch's packed arguments for words that could be pointers. Argument types are unknown,
 * so every 8-byte word that is not zero counts. Words are taken every 4 bytes, because a pointer in
 * a packed struct or in an array of bytes need not be aligned. */
#ifndef KT_ARGUMENTS_H
#define KT_ARGUMENTS_H

#include "common/format/schema.h"

/* Set the first three members, or five, and leave the rest zero. The scan borrows both arrays. */
struct kt_argument_scan {
    const struct kt_parameter *parameters;
    size_t parameter_count;
    const unsigned char *bytes;
    uint64_t lowest, highest; /* other words are passed over; a `highest` of 0 is no limit */
    /* The word that was found last, the argument that holds it, and its offset there. */
    uint64_t word;
    uint32_t argument, offset;
    uint32_t next_offset;
};

/* Finds the next word, in the order of the arguments. Returns false when there is none. */
bool kt_argument_scan_next(struct kt_argument_scan *scan);

#endif
