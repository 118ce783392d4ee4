#include "common/format/transfer.h"

#include "common/format/capture.h"

/* Gives the span of `count` pieces that lie `pitch` apart, or 0 if they overlap or are too many. */
static uint64_t span_of(uint64_t piece, uint64_t count, uint64_t pitch)
{
    if (!piece || piece >= KT_ADDRESS_LIMIT || !count)
        return 0;
    if (count == 1)
        return piece;
    return pitch >= piece && pitch < KT_ADDRESS_LIMIT / count ? (count - 1) * pitch + piece : 0;
}

uint64_t kt_transfer_span(const struct kt_transfer *t, struct kt_transfer_end end)
{
    return span_of(span_of(t->width, t->height, end.pitch), t->depth, end.slice_pitch);
}

bool kt_transfer_is_valid(const struct kt_transfer *t, struct kt_transfer_end end)
{
    return end.address < KT_ADDRESS_LIMIT && kt_transfer_span(t, end);
}

bool kt_transfer_index_of(const struct kt_transfer *t, struct kt_transfer_end end, uint64_t address,
                          uint64_t *index)
{
    uint64_t offset = address - end.address;
    if (offset >= kt_transfer_span(t, end))
        return false;
    uint64_t slice = t->depth > 1 ? offset / end.slice_pitch : 0;
    offset -= slice * end.slice_pitch;
    uint64_t row = t->height > 1 ? offset / end.pitch : 0;
    offset -= row * end.pitch;
    *index = (slice * t->height + row) * t->width + offset;
    return row < t->height && offset < t->width;
}

uint64_t kt_transfer_address_of(const struct kt_transfer *t, struct kt_transfer_end end,
                                uint64_t index)
{
    uint64_t row = index / t->width;
    return end.address + row / t->height * end.slice_pitch + row % t->height * end.pitch +
           index % t->width;
}

#define MEMSET(bits)                                                                               \
    (t->height > 1                                                                                 \
         ? KT_CU(err, cuMemsetD2D##bits##Async, address, t->pitch, (uint##bits##_t)t->value,       \
                 count, t->height, stream)                                                         \
         : KT_CU(err, cuMemsetD##bits##Async, address, (uint##bits##_t)t->value, count, stream))

int kt_transfer_queue_memset(const struct kt_transfer *t, uint64_t address, CUstream stream,
                             struct kt_error *err)
{
    uint64_t count = t->width / t->element_size;
    if (t->element_size == 1)
        return MEMSET(8);
    return t->element_size == 2 ? MEMSET(16) : MEMSET(32);
}
