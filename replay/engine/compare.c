/* Compares the GPU's memory with the capture's, element by element where they differ. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "replay/engine/element_types.h"
#include "replay/engine/slabs.h"
#include "replay/engine/tensor_bounds.h"

#define STRIDE 256 /* equal bytes are passed over this many at a time */

struct comparer {
    const struct kt_replay *replay;
    const struct kt_compare_options *options;
    enum kt_phase phase;
    bool outputs_only; /* leave out the regions that the application did not change */
    struct kt_comparison *result;
};

/* Also keeps the largest error. */
static bool is_close(const struct comparer *c, const struct kt_difference *d)
{
    if (!c->options->tolerant || !kt_type_is_float(d->type))
        return false;
    double expected = kt_value_number(d->type, d->expected), got = kt_value_number(d->type, d->got);
    double error = isnan(expected) && isnan(got) ? 0 : fabs(got - expected);
    if (isnan(error))
        error = INFINITY;
    if (!c->result->largest.bytes || error > c->result->largest_error) {
        c->result->largest = *d;
        c->result->largest_error = error;
    }
    if (error == 0 ||
        (isfinite(error) && error <= c->options->atol + c->options->rtol * fabs(expected)))
        return true;
    if (error > c->result->largest_excess)
        c->result->largest_excess = error;
    return false;
}

static void note_difference(struct kt_comparison *result, const struct kt_difference *d)
{
    size_t used = kt_min(result->differing_regions, KT_DIFFERENCES_KEPT);
    result->differing_bytes += d->bytes;
    if (used && result->differences[used - 1].region == d->region) {
        result->differences[used - 1].bytes += d->bytes;
        return;
    }
    result->differences[kt_min(used, KT_DIFFERENCES_KEPT - 1)] = *d;
    result->differing_regions++;
}

static void add_to_fingerprint(uint64_t *fingerprint, const struct kt_difference *d)
{
    uint64_t bits;
    memcpy(&bits, d->got, sizeof(bits));
    *fingerprint = (*fingerprint ^ *fingerprint >> 32 ^ bits) * 0x9e3779b97f4a7c15 + d->offset +
                   (d->region << 44);
}

static void count_in_tensor(struct kt_comparison *result, const struct kt_tensor_row *tensor,
                            uint64_t bytes)
{
    struct kt_differing_tensor *t = result->tensors, *end = t + KT_TENSORS_KEPT;
    while (t < end && t->bytes && strcmp(t->name, tensor->name) != 0)
        t++;
    result->bytes_in_tensors += bytes;
    if (t < end && !t->bytes)
        snprintf(t->name, sizeof(t->name), "%s", tensor->name);
    if (t < end)
        t->bytes += bytes;
}

/* One chunk as it was before the operations. */
struct old_chunk {
    uint64_t index; /* in its region; UINT64_MAX for none */
    bool is_known;
    unsigned char bytes[KT_CHUNK_SIZE];
};

/* A chunk that cannot be read only costs this detail. */
static bool is_as_before(const struct comparer *c, struct old_chunk *old,
                         const struct kt_difference *d, unsigned char got)
{
    uint64_t chunk = d->offset / KT_CHUNK_SIZE;
    if (old->index != chunk) {
        old->index = chunk;
        old->is_known = kt_chunk_read(c->replay, d->region, chunk, KT_BEFORE, old->bytes,
                                      &(struct kt_error){ 0 }) == 0;
    }
    return old->is_known && old->bytes[d->offset % KT_CHUNK_SIZE] == got;
}

static void compare_elements(const struct comparer *c, struct kt_slice slice,
                             const unsigned char *got, const unsigned char *expected)
{
    static struct old_chunk old;
    struct kt_element_types types = { .replay = c->replay, .options = c->options };
    old.index = UINT64_MAX;
    for (uint64_t i = 0; i < slice.size; i++) {
        if (i % STRIDE == 0 && slice.size - i >= STRIDE &&
            memcmp(got + i, expected + i, STRIDE) == 0)
            i += STRIDE - 1;
        if (got[i] == expected[i])
            continue;
        struct kt_difference d = { .region = slice.region,
                                   .offset = slice.offset + i,
                                   .type = kt_type_at(&types, slice.region, slice.offset + i) };
        uint64_t start = kt_round_down(i, kt_type_size(d.type)),
                 end = kt_min(start + kt_type_size(d.type), slice.size);
        memcpy(d.expected, expected + start, end - start);
        memcpy(d.got, got + start, end - start);
        for (uint64_t j = i; j < end; j++)
            if (got[j] != expected[j])
                d.bytes++;
        add_to_fingerprint(&c->result->fingerprint, &d);
        if (is_close(c, &d)) {
            c->result->close_elements++;
        } else {
            const struct kt_tensor_row *tensor = kt_tensor_at(&types, d.region, d.offset);
            note_difference(c->result, &d);
            if (tensor)
                count_in_tensor(c->result, tensor, d.bytes);
            else if (c->replay->tensor_count && is_as_before(c, &old, &d, got[i]))
                c->result->unwritten_outside += d.bytes;
        }
        i = end - 1;
    }
}

static int read_expected(const struct kt_session *s, const struct comparer *c,
                         struct kt_slice slice, unsigned char *expected, int *fill_byte,
                         struct kt_error *err)
{
    bool changed = c->replay->regions[slice.region].flags & KT_REGION_CHANGED;
    uint64_t patches = 0;
    if (!kt_slabs_keeps_initial_value(s, slice.region) || (changed && c->phase == KT_AFTER))
        return kt_slabs_read(s, slice, c->phase, expected, fill_byte, &patches, err);
    memcpy(expected, s->mounted.initial.bytes[slice.region] + slice.offset, slice.size);
    *fill_byte = KT_NO_FILL;
    return 0;
}

/* The download runs while the host reads the expected bytes. */
static enum kt_walk_step compare_slice(struct kt_session *s, struct kt_slice slice, void *context,
                                       struct kt_error *err)
{
    const struct comparer *c = context;
    const struct kt_memory_source *source = &c->replay->source;
    CUdeviceptr address = s->mounted.placement.addresses[slice.region] + slice.offset;
    unsigned char *got = s->slabs[0].bytes, *expected = s->slabs[1].bytes;
    int fill_byte;
    if (c->outputs_only && !(c->replay->regions[slice.region].flags & KT_REGION_CHANGED))
        return KT_WALK_ON;
    if (KT_CU(err, cuMemcpyDtoHAsync, got, address, slice.size, s->stream) < 0 ||
        read_expected(s, c, slice, expected, &fill_byte, err) < 0 ||
        KT_CU(err, cuStreamSynchronize, s->stream) < 0)
        return KT_WALK_FAILED;
    if (c->options->observed && source->observe)
        source->observe(source->context, slice, got);
    if (fill_byte == 0 && kt_all_zero(got, slice.size))
        return KT_WALK_ON;
    if (fill_byte != KT_NO_FILL)
        memset(expected, fill_byte, slice.size);
    if (memcmp(got, expected, slice.size) == 0)
        return KT_WALK_ON;
    if (c->options->first_only) {
        c->result->differing_bytes = 1;
        return KT_WALK_STOP;
    }
    compare_elements(c, slice, got, expected);
    return KT_WALK_ON;
}

static int compare(struct kt_session *s, struct comparer *c, struct kt_error *err)
{
    struct kt_slab_walk walk = { .what = "comparing",
                                 .phase = c->phase,
                                 .match = s->hooks.match_outputs,
                                 .left_out = c->options->left_out,
                                 .visit = compare_slice,
                                 .context = c };
    const struct kt_placement *placement = &s->mounted.placement;
    *c->result = (struct kt_comparison){ 0 };
    if (kt_tensor_bounds_copy(placement, c->replay, KT_AFTER, s->stream, err) < 0 ||
        kt_textures_copy(&s->textures, c->replay, placement, KT_AFTER, s->stream, err) < 0)
        return -1;
    return kt_slabs_walk(s, &walk, err);
}

int kt_session_compare(struct kt_session *s, const struct kt_compare_options *options,
                       struct kt_comparison *comparison, struct kt_error *err)
{
    const struct kt_replay *replay = s->mounted.replay;
    struct comparer c = { .replay = replay,
                          .options = options,
                          .phase = replay->no_output ? KT_BEFORE : KT_AFTER,
                          .result = comparison };
    if (compare(s, &c, err) < 0)
        return -1;
    if (replay->no_output) {
        *comparison = (struct kt_comparison){ .fingerprint = comparison->fingerprint };
        return 0;
    }
    for (size_t i = 0; i < replay->region_count; i++)
        if (s->mounted.placement.addresses[i])
            comparison->compared_bytes += replay->regions[i].size;
    return 0;
}

int kt_session_wrote_output(struct kt_session *s, bool *wrote, struct kt_error *err)
{
    struct kt_comparison comparison;
    struct comparer c = { .replay = s->mounted.replay,
                          .options = &(struct kt_compare_options){ .first_only = true },
                          .phase = KT_BEFORE,
                          .outputs_only = true,
                          .result = &comparison };
    if (compare(s, &c, err) < 0)
        return -1;
    *wrote = comparison.differing_bytes > 0;
    return 0;
}
