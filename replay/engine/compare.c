/* Compares memory with what the application's launch left or, where that is unknown, with the
 * inputs: the differences then still tell one output from another. */
#include <math.h>
#include <string.h>

#include "replay/engine/session_state.h"
#include "replay/engine/textures.h"

#define STRIDE 256 /* equal bytes are passed over this many at a time */

/* A view with no shape runs over the tensors behind it, so the nearest one counts. */
static enum kt_type type_at(const struct kt_replay *replay, size_t region, uint64_t offset)
{
    const struct kt_view *nearest = NULL;
    for (size_t i = 0; i < replay->view_count; i++) {
        const struct kt_view *v = &replay->views[i];
        if (v->region == region && offset - v->offset < v->count * kt_type_size(v->type) &&
            (!nearest || v->offset > nearest->offset))
            nearest = v;
    }
    return nearest ? nearest->type : replay->regions[region].type;
}

static bool is_close(const struct kt_replay *replay, const struct kt_difference *d,
                     struct kt_report *report)
{
    double expected = kt_value_number(d->type, d->expected), got = kt_value_number(d->type, d->got);
    if (!replay->tolerant || !kt_type_is_float(d->type))
        return false;
    double error = isnan(expected) && isnan(got) ? 0 : fabs(got - expected);
    if (isnan(error))
        error = INFINITY;
    if (!report->largest.bytes || error > report->largest_error) {
        report->largest = *d;
        report->largest_error = error;
    }
    return error == 0 || (isfinite(error) && error <= replay->atol + replay->rtol * fabs(expected));
}

static void note_difference(struct kt_report *report, const struct kt_difference *d)
{
    /* The last slot is taken over by each further region, and not shown if it was. */
    struct kt_difference *last =
        &report->differences[kt_min(kt_max(report->differing_regions, 1), KT_DIFFERENCES_KEPT) - 1];
    report->differing_bytes += d->bytes;
    if (report->differing_regions && last->region == d->region)
        last->bytes += d->bytes;
    else
        report->differences[kt_min(++report->differing_regions, KT_DIFFERENCES_KEPT) - 1] = *d;
}

static void compare_elements(struct kt_machine *m, size_t region, uint64_t offset, uint64_t size,
                             struct kt_report *report)
{
    const unsigned char *got = m->slabs[0].bytes, *expected = m->slabs[1].bytes;
    for (uint64_t i = 0; i < size; i++) {
        if (i % STRIDE == 0 && size - i >= STRIDE && memcmp(got + i, expected + i, STRIDE) == 0)
            i += STRIDE - 1;
        if (got[i] == expected[i])
            continue;
        struct kt_difference d = { .region = region,
                                   .offset = offset + i,
                                   .type = type_at(m->replay, region, offset + i) };
        uint64_t start = kt_round_down(i, kt_type_size(d.type)),
                 end = kt_min(start + kt_type_size(d.type), size), bits;
        memcpy(d.expected, expected + start, end - start);
        memcpy(d.got, got + start, end - start);
        for (uint64_t j = i; j < end; j++)
            d.bytes += got[j] != expected[j];
        memcpy(&bits, d.got, sizeof(bits));
        m->fingerprint = (m->fingerprint ^ m->fingerprint >> 32 ^ bits) * 0x9e3779b97f4a7c15 +
                         d.offset + (region << 44);
        if (is_close(m->replay, &d, report))
            report->close_elements++;
        else
            note_difference(report, &d);
        i = end - 1;
    }
}

static int compare_slab(struct kt_machine *m, size_t region, uint64_t offset, uint64_t size,
                        struct kt_report *report, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    enum kt_phase moment = replay->no_output ? KT_BEFORE : KT_AFTER;
    unsigned char *got = m->slabs[0].bytes, *expected = m->slabs[1].bytes;
    uint64_t patches = 0;
    if (KT_CU(err, cuMemcpyDtoHAsync, got, m->placement.addresses[region] + offset, size,
              m->stream) < 0)
        return -1;
    bool stays =
        m->initial[region] && m->code->image != m->recorded.image && !replay->regions[region].after;
    if (stays)
        memcpy(expected, m->initial[region] + offset, size);
    int alike =
        stays ? 0 : kt_machine_read(m, region, moment, offset, expected, size, &patches, err);
    if (alike < 0 || KT_CU(err, cuStreamSynchronize, m->stream) < 0)
        return -1;
    if (replay->saw)
        replay->saw(replay, region, offset, got, size);
    if (alike == 1 && kt_all_zero(got, size))
        return 0;
    if (memcmp(got, alike ? memset(expected, alike - 1, size) : expected, size) == 0)
        return 0;
    if (m->stops_at_a_difference)
        return (int)++report->differing_bytes;
    compare_elements(m, region, offset, size, report);
    return 0;
}

int kt_machine_compare(struct kt_machine *m, struct kt_report *report, struct kt_error *err)
{
    m->fingerprint = 0;
    for (size_t i = 0; i < m->replay->region_count; i++)
        report->compared_bytes += m->placement.addresses[i] ? m->replay->regions[i].size : 0;
    if (kt_textures_copy(m->replay, &m->placement, m->levels, KT_AFTER, m->stream, err) < 0 ||
        kt_machine_each_slab(m, "comparing", m->surveyor ? m->surveyor : m->replay->checker,
                             m->replay->no_output ? KT_BEFORE : KT_AFTER, compare_slab, report,
                             err) < 0)
        return -1;
    if (m->replay->no_output)
        *report = (struct kt_report){ .patches = report->patches,
                                      .moved_regions = report->moved_regions };
    return 0;
}
