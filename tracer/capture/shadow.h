/* Tells a capture where its inputs are. They are normally in place, and the shadow is empty. A mode
 * that decides to capture only after the launch has run lists the copies of memory that it
 * made before it. */
#ifndef KT_SHADOW_H
#define KT_SHADOW_H

#include "common/util/base.h"

struct kt_shadow_range {
    uint64_t address, size; /* of whole chunks of a buffer */
    uint64_t copy;          /* the device address of its bytes from before the launch */
};

struct kt_shadow {
    struct kt_shadow_range *items;
    size_t count, capacity;
};

/* Returns the address of a chunk's copy, or the chunk's own address if it has no copy. */
uint64_t kt_shadow_copy_of(const struct kt_shadow *shadow, uint64_t address, uint64_t size);
/* Returns the original address of a byte in a copy. Any other address is returned unchanged. */
uint64_t kt_shadow_original_of(const struct kt_shadow *shadow, uint64_t address);

#endif
