#include "replay/challenge/margins.h"

#include <inttypes.h>
#include <stdio.h>

#include "replay/engine/attempt.h"

#define OUTER_BYTE 0xd3

struct guard {
    struct kt_margins *margins;
    struct kt_variation *variation;
    const struct kt_mounted_case *mounted;
    bool *is_written; /* for each region */
};

/* Floats of these bytes are large and negative, and neighbours differ, so that scaling, clamping or
 * moving one changes it. */
static unsigned char pattern_at(uint64_t offset)
{
    return (unsigned char)(0xd1 + offset % 13);
}

static int surround(void *context, struct kt_stretch s, struct kt_error *err)
{
    struct guard *g = context;
    uint64_t base = kt_variation_base(g->mounted, s.region), end = s.offset + s.size;
    (void)err;
    g->is_written[s.region] = true;
    kt_byte_set_put_range(&g->margins->inner, base + s.offset - kt_min(s.offset, KT_MARGIN),
                          base + s.offset, true);
    kt_byte_set_put_range(&g->margins->inner, base + end, base + end + KT_MARGIN, true);
    return 0;
}

static int put_pattern(void *context, struct kt_stretch s, struct kt_error *err)
{
    const struct guard *g = context;
    for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++) {
        unsigned char *bytes = kt_variation_chunk(g->variation, g->mounted->replay, s.region,
                                                  s.offset / KT_CHUNK_SIZE, phase, err);
        if (!bytes)
            return -1;
        for (uint64_t at = s.offset; at < s.offset + s.size; at++)
            bytes[at % KT_CHUNK_SIZE] = pattern_at(at);
    }
    return 0;
}

static int take_pattern_back(void *context, struct kt_stretch s, struct kt_error *err)
{
    const struct guard *g = context;
    static unsigned char recorded[KT_CHUNK_SIZE];
    uint64_t chunk = s.offset / KT_CHUNK_SIZE, start = s.offset % KT_CHUNK_SIZE;
    for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++) {
        unsigned char *bytes = kt_map_get(&g->variation->chunks[phase], s.region, chunk);
        if (kt_chunk_read(g->mounted->replay, s.region, chunk, phase, recorded, err) < 0)
            return -1;
        memcpy(bytes + start, recorded + start, s.size);
    }
    return 0;
}

static int visit_set(const struct kt_session *session, const struct kt_byte_set *set,
                     kt_stretch_visitor *visit, struct guard *g, struct kt_error *err)
{
    struct kt_footprint bytes = { 0 };
    kt_byte_set_list(set, 0, &bytes);
    int status =
        set->out_of_memory ? kt_no_memory(err) : kt_variation_visit(session, &bytes, visit, g, err);
    kt_footprint_free(&bytes);
    return status;
}

/* Only the rest of an allocation's granules is sure to be mapped. */
static bool add_outer(const struct guard *g, size_t index)
{
    const struct kt_replay *replay = g->mounted->replay;
    const struct kt_region *r = &replay->regions[index];
    struct kt_span granules = kt_span_of_granules(r->address, r->size);
    uint64_t end = r->address + r->size;
    uint64_t low = kt_max(granules.start, r->address - KT_MARGIN),
             high = kt_min(granules.end, end + KT_MARGIN);
    for (const struct kt_region *other = replay->regions;
         other < replay->regions + replay->region_count; other++) {
        if (other->address < r->address)
            low = kt_max(low, other->address + other->size);
        if (other->address > r->address)
            high = kt_min(high, other->address);
    }
    struct kt_outer_margin sides[] = { { end, high, index }, { low, r->address, index } };
    for (size_t i = 0; i < KT_COUNT(sides); i++)
        if (sides[i].start < sides[i].end &&
            !kt_array_append(&g->margins->outer, sizeof(*sides), &sides[i], 1))
            return false;
    return true;
}

static int find(struct guard *g, const struct kt_session *session, const struct kt_usage *usage,
                struct kt_error *err)
{
    const struct kt_mounted_case *m = g->mounted;
    if (!(g->is_written = calloc(m->replay->region_count + 1, sizeof(*g->is_written))))
        return kt_no_memory(err);
    int status = visit_set(session, &usage->written, surround, g, err);
    kt_byte_set_subtract(&g->margins->inner, &usage->written);
    kt_byte_set_subtract(&g->margins->inner, &usage->read);
    for (size_t i = 0; status == 0 && i < m->replay->region_count; i++)
        if (g->is_written[i] && kt_region_is_allocation(&m->replay->regions[i]) &&
            m->placement.addresses[i] == m->replay->regions[i].address &&
            !m->placement.moved_allocations && !add_outer(g, i))
            status = kt_no_memory(err);
    free(g->is_written);
    return status;
}

static int set_outer(const struct kt_margins *margins, const struct kt_session *session,
                     unsigned char byte, struct kt_error *err)
{
    KT_EACH (margin, margins->outer)
        if (KT_CU(err, cuMemsetD8Async, margin->start, byte, margin->end - margin->start,
                  session->stream) < 0)
            return -1;
    return 0;
}

int kt_margins_fill(const struct kt_margins *margins, struct kt_session *session,
                    struct kt_error *err)
{
    return set_outer(margins, session, OUTER_BYTE, err);
}

/* Gives the first outer margin that has changed, or NULL, and the byte's address. It leaves them
 * all zero again, as the arena has its gaps. */
static int check_outer(const struct kt_margins *margins, struct kt_session *session,
                       const struct kt_outer_margin **changed, uint64_t *address,
                       struct kt_error *err)
{
    unsigned char *got = session->slabs[0].bytes;
    *changed = NULL;
    if (kt_session_is_lost(session))
        return 0;
    KT_EACH (margin, margins->outer) {
        if (KT_CU(err, cuMemcpyDtoHAsync, got, margin->start, margin->end - margin->start,
                  session->stream) < 0 ||
            KT_CU(err, cuStreamSynchronize, session->stream) < 0)
            return -1;
        for (uint64_t at = margin->start; !*changed && at < margin->end; at++)
            if (got[at - margin->start] != OUTER_BYTE) {
                *changed = margin;
                *address = at;
            }
    }
    return set_outer(margins, session, 0, err);
}

/* Returns 1 if the recorded code is right with the margins. Its stray stores end the outer ones. */
static int validate(struct kt_margins *margins, struct kt_variation *v, struct kt_session *session,
                    uint64_t timeout, const struct kt_compare_options *compare,
                    struct kt_error *err)
{
    struct kt_code recorded = kt_replay_recorded_code(kt_session_replay(session), 0);
    struct kt_attempt attempt;
    const struct kt_outer_margin *changed;
    uint64_t address;
    if (kt_margins_fill(margins, session, err) < 0 || kt_variation_enter(v, session, err) < 0)
        return -1;
    bool has_run =
        kt_attempt(session, &recorded, timeout, compare, &attempt, err) == KT_ATTEMPT_RAN;
    kt_variation_leave(v, session);
    if (!has_run || check_outer(margins, session, &changed, &address, err) < 0)
        return -1;
    if (attempt.run.error)
        return kt_fail_unavailable(err,
                                   "the recorded code fails with other bytes beside its output");
    if (changed)
        margins->outer.count = 0;
    return !attempt.memory.differing_bytes;
}

int kt_margins_make(struct kt_margins *margins, struct kt_variation *variation,
                    struct kt_session *session, const struct kt_usage *usage, uint64_t timeout,
                    const struct kt_compare_options *compare, struct kt_error *err)
{
    struct guard g = { .margins = margins, .variation = variation, .mounted = &session->mounted };
    if (find(&g, session, usage, err) < 0 ||
        visit_set(session, &margins->inner, put_pattern, &g, err) < 0)
        return -1;
    int status = kt_margins_are_empty(margins)
                     ? 0
                     : validate(margins, variation, session, timeout, compare, err);
    if (status)
        return status < 0 ? -1 : 0;
    status = visit_set(session, &margins->inner, take_pattern_back, &g, err);
    kt_margins_free(margins);
    return status;
}

/* The values of a difference would be the pattern's, which the application never had. */
static void blame(struct kt_report *report, const struct kt_mounted_case *m, size_t index,
                  uint64_t address)
{
    const struct kt_region *region = &m->replay->regions[index];
    uint64_t base = kt_variation_base(m, index), end = base + region->size;
    struct kt_tensor_place place;
    char where[sizeof(struct kt_tensor_place_text)];
    if (kt_tensor_place(m->replay->tensors, m->replay->tensor_count, address, address + 1, base,
                        end, &place))
        snprintf(where, sizeof(where), "%s", kt_tensor_place_text(&place).text);
    else
        snprintf(where, sizeof(where),
                 "at offset %" PRId64 " of buffer %zu, which has %" PRIu64 " bytes",
                 (int64_t)(address - base), index, region->size);
    report->memory = (struct kt_comparison){ .compared_bytes = report->memory.compared_bytes };
    kt_report_conclude(report, KT_VERDICT_DIFFERS, KT_CAUSE_DIFFERS,
                       "the new code also writes %s, where the recorded code does not; the "
                       "recorded memory hides that store",
                       where);
}

int kt_margins_judge(const struct kt_margins *margins, struct kt_session *session,
                     struct kt_report *report, struct kt_error *err)
{
    const struct kt_mounted_case *m = &session->mounted;
    const struct kt_outer_margin *changed;
    uint64_t address = 0;
    if (check_outer(margins, session, &changed, &address, err) < 0)
        return -1;
    if (changed && kt_verdict_is_right(report->verdict)) {
        blame(report, m, changed->region, address);
        return 1;
    }
    if (report->verdict != KT_VERDICT_DIFFERS || !report->memory.differing_regions)
        return 0;
    size_t region = report->memory.differences->region;
    address = kt_variation_base(m, region) + report->memory.differences->offset;
    if (!(kt_byte_set_word(&margins->inner, kt_round_down(address, 64)) >> address % 64 & 1))
        return 0;
    blame(report, m, region, address);
    return 1;
}

void kt_margins_free(struct kt_margins *margins)
{
    kt_byte_set_free(&margins->inner);
    free(margins->outer.items);
    *margins = (struct kt_margins){ 0 };
}
