/* A set of addresses, kept as sorted ranges that do not touch. All zeros is the empty set. */
#ifndef KT_ZONES_H
#define KT_ZONES_H

#include "common/util/base.h"

struct kt_zone {
    uint64_t first, last;
};

struct kt_zones {
    struct kt_zone *items;
    size_t count, capacity;
};

/* The zone must end at or above the starts of all the others. Returns false if memory runs out. */
bool kt_zones_add(struct kt_zones *zones, struct kt_zone zone);
bool kt_zones_hold(const struct kt_zones *zones, uint64_t address);

#endif
