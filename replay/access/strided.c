#include "replay/access/strided.h"

#include "replay/access/byte_set.h"

#define ROW_LIMIT (1u << 22)
#define SPAN_LIMIT ((uint64_t)1 << 42)

bool kt_strided_of_descriptor(const uint64_t words[KT_DESCRIPTOR_WORDS], struct kt_strided *s)
{
    static const uint8_t element_sizes[] = { 1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2 };
    uint32_t fields[2 * KT_DESCRIPTOR_WORDS];
    memcpy(fields, words, sizeof(fields));
    unsigned type = fields[2] >> 7 & 0xf, interleave = fields[2] >> 11 & 3;
    *s = (struct kt_strided){ .address = words[0], .rank = fields[2] >> 4 & 7 };
    /* The third field begins with a bit for im2col and three for a version, which is 0 from the
     * driver and 1 from NVIDIA's libraries. The fourteenth has the box's first length. */
    if (!s->address || s->address % 16 || fields[2] & 0xc || s->rank > KT_COUNT(s->lengths) ||
        type >= KT_COUNT(element_sizes) || interleave == 3 || !(fields[13] >> 24))
        return false;
    s->width = ((uint64_t)fields[8] + 1) * (interleave ? 16 * interleave : element_sizes[type]);
    for (unsigned i = 0; i < s->rank; i++) {
        s->lengths[i] = (uint64_t)fields[9 + i] + 1;
        s->strides[i] = ((uint64_t)(fields[7] >> 4 * i & 0xf) << 32 | fields[3 + i]) * 16;
        if (s->strides[i] && s->lengths[i] - 1 > SPAN_LIMIT / s->strides[i])
            return false;
    }
    return true;
}

uint64_t kt_strided_span(const struct kt_strided *s)
{
    uint64_t span = s->width;
    for (unsigned i = 0; i < s->rank; i++)
        span += (s->lengths[i] - 1) * s->strides[i];
    return span;
}

/* Joins the dimensions that leave no gaps, in whatever order they come. */
static struct kt_strided simplified(struct kt_strided s)
{
    for (unsigned i = 0; i < s.rank;) {
        if (s.lengths[i] > 1 && s.strides[i] > s.width) {
            i++;
            continue;
        }
        s.width += (s.lengths[i] - 1) * s.strides[i];
        s.rank--;
        s.lengths[i] = s.lengths[s.rank];
        s.strides[i] = s.strides[s.rank];
        i = 0;
    }
    return s;
}

void kt_footprint_add_strided(struct kt_footprint *f, struct kt_strided strided, unsigned kind)
{
    struct kt_strided s = simplified(strided);
    struct kt_byte_set set = { 0 };
    uint64_t rows = 1, span = kt_strided_span(&s);
    for (unsigned i = 0; i < s.rank; i++)
        rows = kt_min(rows * kt_min(s.lengths[i], ROW_LIMIT), ROW_LIMIT);
    if (rows == 1 || rows == ROW_LIMIT) {
        kt_footprint_add_range(f, s.address, s.address + span,
                               kind | (rows > 1 ? KT_ACCESS_BOUNDED : 0));
        return;
    }
    for (uint64_t row = 0; row < rows; row++) {
        uint64_t address = s.address, rest = row;
        for (unsigned i = 0; i < s.rank; rest /= s.lengths[i++])
            address += rest % s.lengths[i] * s.strides[i];
        kt_byte_set_put_range(&set, address, address + s.width, true);
    }
    kt_byte_set_list(&set, kind, f);
    kt_byte_set_free(&set);
}

void kt_footprint_add_transfer(struct kt_footprint *f, const struct kt_transfer *t,
                               struct kt_transfer_end end, unsigned kind)
{
    struct kt_strided rows = {
        end.address, t->width, { t->height, t->depth }, { end.pitch, end.slice_pitch }, 2
    };
    kt_footprint_add_strided(f, rows, kind);
}
