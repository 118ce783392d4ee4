/* Follows whose each address is as a recording goes on, and which bytes nothing has written yet. An
 * owner is a block of a framework's allocator or, where the driver's allocation has no blocks, that
 * allocation. */
#ifndef KT_OWNERS_H
#define KT_OWNERS_H

#include "common/read/recording.h"
#include "replay/access/byte_set.h"

enum kt_ownership {
    KT_OWNED,
    KT_FREED,
    KT_UNOWNED, /* between allocations, or between the blocks of one */
    KT_SHARED,  /* any launch may use it: a graph's memory, or a mapping that is part of an array */
};

struct kt_owner {
    uint64_t start, end;
    uint64_t time;      /* of its allocation, or 0 */
    size_t made, freed; /* rows of the lifetimes, or KT_NEVER */
    enum kt_ownership state;
    bool is_block;
};

struct kt_owner_list {
    struct kt_owner *items;
    size_t count, capacity;
};

/* The caller sets the capture, and leaves the rest zero. */
struct kt_owners {
    const struct kt_capture *capture;
    struct kt_byte_set unwritten;
    /* The recording has no blocks, so only those of the current launch's tensors are known. */
    bool knows_few_blocks;
    bool has_ended; /* its lifetimes end early, and nothing more is known */

    struct kt_owner_list allocations, blocks;
    size_t next_lifetime, next_buffer;
    bool has_begun, out_of_memory;
};

/* Brings the owners up to the start of an operation. Takes each in order. Returns false when memory
 * runs out. */
bool kt_owners_advance(struct kt_owners *owners, size_t operation);
struct kt_owner kt_owners_at(const struct kt_owners *owners, uint64_t address);
void kt_owners_free(struct kt_owners *owners);

#endif
