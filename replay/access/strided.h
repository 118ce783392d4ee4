/* Memory with a regular shape: the ends of a copy, and the tensor of a TMA descriptor. */
#ifndef KT_STRIDED_H
#define KT_STRIDED_H

#include "common/format/transfer.h"
#include "replay/access/footprint.h"

/* Elements of `width` bytes, with up to four further dimensions whose strides count bytes. */
struct kt_strided {
    uint64_t address, width;
    uint64_t lengths[4], strides[4];
    unsigned rank;
};

/* Decodes a CUtensorMap, whose layout NVIDIA does not document. Returns false if the words cannot
 * be one. The tracker tries this on one from the driver before it relies on it. */
bool kt_strided_of_descriptor(const uint64_t words[KT_DESCRIPTOR_WORDS],
                              struct kt_strided *strided);
/* Returns the bytes from its first to past its last. */
uint64_t kt_strided_span(const struct kt_strided *strided);

void kt_footprint_add_strided(struct kt_footprint *footprint, struct kt_strided strided,
                              unsigned kind);
void kt_footprint_add_transfer(struct kt_footprint *footprint, const struct kt_transfer *transfer,
                               struct kt_transfer_end end, unsigned kind);

#endif
