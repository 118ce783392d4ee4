/* Asks the frameworks which blocks their allocators have cut the program's allocations into.
 *
 * Their answers need the GIL, which a thread inside a launch must not wait for. Another thread asks
 * in its place, and the wait for that one has a deadline. The caller has closed the gate. */
#ifndef KT_BLOCKS_H
#define KT_BLOCKS_H

#include "common/util/base.h"

struct kt_block {
    uint64_t address, size;
    bool is_free;
};

struct kt_blocks {
    struct kt_block *items;
    size_t count, capacity;
};

/* These two serve adapter_api.h. */
void kt_blocks_set_lister(void (*list)(void *request));
void kt_blocks_add(void *request, uint64_t address, uint64_t size, bool is_free);

/* Returns the blocks in no order, or none if nobody answers. The caller frees the items. */
struct kt_blocks kt_blocks_list(void);

#endif
