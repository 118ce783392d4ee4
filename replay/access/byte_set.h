/* A set of addresses, as a bitmap for each tile that is partly in it. */
#ifndef KT_BYTE_SET_H
#define KT_BYTE_SET_H

#include "common/util/map.h"
#include "replay/access/footprint.h"

/* All zeros is empty. */
struct kt_byte_set {
    struct kt_map tiles;
    bool out_of_memory;
};

void kt_byte_set_put(struct kt_byte_set *set, const struct kt_access *bytes, bool is_in);
void kt_byte_set_put_range(struct kt_byte_set *set, uint64_t start, uint64_t end, bool is_in);
/* Returns the first of the bytes that is in the set, or KT_NOWHERE. */
uint64_t kt_byte_set_first(const struct kt_byte_set *set, const struct kt_access *bytes);
/* Returns the bits of the 64 bytes from an address that is a multiple of 64. */
uint64_t kt_byte_set_word(const struct kt_byte_set *set, uint64_t address);
/* Adds those of the bytes that are in `other`. */
void kt_byte_set_add_common(struct kt_byte_set *set, const struct kt_byte_set *other,
                            const struct kt_access *bytes);
void kt_byte_set_subtract(struct kt_byte_set *set, const struct kt_byte_set *other);
/* Adds the set to a footprint. */
void kt_byte_set_list(const struct kt_byte_set *set, unsigned kind, struct kt_footprint *footprint);
void kt_byte_set_free(struct kt_byte_set *set);

#endif
