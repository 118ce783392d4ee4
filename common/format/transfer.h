/* A copy or a memset, as a recording describes it. */
#ifndef KT_TRANSFER_H
#define KT_TRANSFER_H

#include "common/cuda/driver.h"
#include "common/format/schema.h"

/* One end of a transfer. */
struct kt_transfer_end {
    uint64_t address, pitch, slice_pitch;
};

static inline struct kt_transfer_end kt_transfer_destination(const struct kt_transfer *t)
{
    struct kt_transfer_end end = { t->address, t->pitch, t->slice_pitch };
    return end;
}

static inline struct kt_transfer_end kt_transfer_source(const struct kt_transfer *t)
{
    struct kt_transfer_end end = { t->source, t->source_pitch, t->source_slice_pitch };
    return end;
}

/* Returns an end at `address` that has no gaps between its rows, as a blob has none. */
static inline struct kt_transfer_end kt_transfer_dense(const struct kt_transfer *t,
                                                       uint64_t address)
{
    struct kt_transfer_end end = { address, t->width, t->width * t->height };
    return end;
}

static inline uint64_t kt_transfer_size(const struct kt_transfer *t)
{
    return t->width * t->height * t->depth;
}

/* Returns whether the transfer moves some bytes, and neither its rows nor its slices overlap at
 * this end. The functions below need that. */
bool kt_transfer_is_valid(const struct kt_transfer *transfer, struct kt_transfer_end end);
/* Returns the bytes from the first of an end to past its last, with the gaps between its rows. */
uint64_t kt_transfer_span(const struct kt_transfer *transfer, struct kt_transfer_end end);
/* Finds which of the transfer's bytes lies at an address. Returns false if none does. */
bool kt_transfer_index_of(const struct kt_transfer *transfer, struct kt_transfer_end end,
                          uint64_t address, uint64_t *index);
uint64_t kt_transfer_address_of(const struct kt_transfer *transfer, struct kt_transfer_end end,
                                uint64_t index);

/* Queues a memset at `address`, which need not be the transfer's own. */
int kt_transfer_queue_memset(const struct kt_transfer *transfer, uint64_t address, CUstream stream,
                             struct kt_error *err);

#endif
