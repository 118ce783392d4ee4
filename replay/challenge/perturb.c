#include "replay/challenge/perturb.h"

#include <float.h>
#include <math.h>

#include "replay/engine/attempt.h"
#include "replay/engine/element_types.h"
#include "replay/engine/slabs.h"

struct perturber {
    struct kt_variation *variation;
    enum kt_perturbation kind;
    struct kt_element_types types;
    uint64_t counts[DBL_MAX_EXP - DBL_MIN_EXP + 1],
        count; /* of the answer's new floats, by their exponents */
};

/* Returns a number from 0 up to 1. */
static double chance(uint64_t *state)
{
    *state = (*state ^ *state >> 31) * 0x9e3779b97f4a7c15 + 1;
    *state = (*state ^ *state >> 29) * 0xbf58476d1ce4e5b9;
    return (double)(*state >> 11) / (double)(1ULL << 53);
}

/* Values below the normal ones are what an index or a pointer looks like as a float. A value near
 * its type's largest, as in a mask, may stay too. */
static bool perturb_value(const struct perturber *p, enum kt_type type, uint64_t seed,
                          unsigned char *bytes)
{
    double value = kt_value_number(type, bytes), factor = 0.75 + chance(&seed) / 2;
    unsigned char changed[8];
    if (!isfinite(value) || (value != 0 && fabs(value) < (type == KT_F64 ? DBL_MIN : FLT_MIN)))
        return false;
    if (p->kind == KT_PERTURB_SIGNS)
        value = (value == 0 ? 1 : value) * (chance(&seed) < 0.25 ? -1 : 1);
    if (value == 0 || !kt_value_of_number(type, value * factor, changed))
        return false;
    memcpy(bytes, changed, kt_type_size(type));
    return true;
}

static int perturb(void *context, struct kt_stretch s, struct kt_error *err)
{
    struct perturber *p = context;
    unsigned char *bytes = NULL;
    for (uint64_t at = s.offset, size; at < s.offset + s.size; at += size - at % size) {
        enum kt_type type = kt_type_at(&p->types, s.region, at);
        size = kt_type_size(type);
        if (!kt_type_is_float(type) || at % size || at + size > s.offset + s.size)
            continue;
        if (!bytes && !(bytes = kt_variation_chunk(p->variation, p->types.replay, s.region,
                                                   at / KT_CHUNK_SIZE, KT_BEFORE, err)))
            return -1;
        if (perturb_value(p, type, at + (s.region << 44) + ((uint64_t)p->kind << 60),
                          bytes + at % KT_CHUNK_SIZE))
            p->variation->varied_bytes += size;
    }
    return 0;
}

static void measure(struct perturber *p, struct kt_stretch chunk, const unsigned char *before,
                    const unsigned char *after)
{
    for (uint64_t at = 0; at < chunk.size; at++) {
        if (before[at] == after[at])
            continue;
        enum kt_type type = kt_type_at(&p->types, chunk.region, chunk.offset + at);
        uint64_t size = kt_type_size(type), start = kt_round_down(at, size);
        double value = kt_type_is_float(type) && start + size <= chunk.size
                           ? fabs(kt_value_number(type, after + start))
                           : NAN;
        if (isnormal(value)) {
            p->counts[ilogb(value) + 1 - DBL_MIN_EXP]++;
            p->count++;
        }
        at = start + size - 1;
    }
}

/* A mean or even a median could be that of a mask, whose values are near the largest. */
static double lower_quartile(const struct perturber *p)
{
    uint64_t seen = 0;
    for (int i = 0; i < (int)KT_COUNT(p->counts); i++)
        if (4 * (seen += p->counts[i]) > p->count)
            return ldexp(1, i + DBL_MIN_EXP - 1);
    return 0;
}

/* Only the bytes that differ are taken, so that pointers stay as the capture has them. */
static enum kt_walk_step keep_answer(struct kt_session *s, struct kt_slice slice, void *context,
                                     struct kt_error *err)
{
    static unsigned char before[KT_CHUNK_SIZE];
    struct perturber *p = context;
    unsigned char *got = s->slabs[0].bytes, *old = s->slabs[1].bytes;
    int fill_byte;
    if (KT_CU(err, cuMemcpyDtoHAsync, got,
              s->mounted.placement.addresses[slice.region] + slice.offset, slice.size,
              s->stream) < 0 ||
        kt_slabs_read(s, slice, KT_AFTER, old, &fill_byte, &(uint64_t){ 0 }, err) < 0 ||
        KT_CU(err, cuStreamSynchronize, s->stream) < 0)
        return KT_WALK_FAILED;
    if (fill_byte != KT_NO_FILL)
        memset(old, fill_byte, slice.size);
    for (uint64_t at = 0; at < slice.size; at += KT_CHUNK_SIZE) {
        struct kt_stretch chunk = { slice.region, slice.offset + at,
                                    kt_min(KT_CHUNK_SIZE, slice.size - at) };
        uint64_t index = chunk.offset / KT_CHUNK_SIZE;
        if (memcmp(got + at, old + at, chunk.size) == 0)
            continue;
        unsigned char *after = kt_variation_chunk(p->variation, p->variation->original,
                                                  slice.region, index, KT_AFTER, err);
        if (!after ||
            kt_chunk_read(s->mounted.replay, slice.region, index, KT_BEFORE, before, err) < 0)
            return KT_WALK_FAILED;
        for (uint64_t i = 0; i < chunk.size; i++)
            after[i] = got[at + i] == old[at + i] ? after[i] : got[at + i];
        measure(p, chunk, before, after);
    }
    return KT_WALK_ON;
}

static int ask_oracle(struct perturber *p, struct kt_session *session, uint64_t timeout,
                      struct kt_error *err)
{
    struct kt_code recorded = kt_replay_recorded_code(p->variation->original, 0);
    struct kt_slab_walk walk = { .what = "reading the answer",
                                 .phase = KT_AFTER,
                                 .match = session->hooks.match_outputs,
                                 .visit = keep_answer,
                                 .context = p };
    struct kt_attempt attempt;
    if (kt_attempt(session, &recorded, timeout, &(struct kt_compare_options){ .first_only = true },
                   &attempt, err) != KT_ATTEMPT_RAN)
        return -1;
    if (attempt.run.error)
        return kt_fail_unavailable(err, "the recorded code %s on perturbed inputs",
                                   kt_session_is_hung(session) ? "does not end" : "faults");
    return kt_slabs_walk(session, &walk, err);
}

int kt_perturb_make(struct kt_perturbed *perturbed, enum kt_perturbation kind,
                    struct kt_session *session, const struct kt_footprint *inputs, uint64_t timeout,
                    const struct kt_compare_options *compare, struct kt_error *err)
{
    struct kt_variation *v = &perturbed->variation;
    struct perturber p = { .variation = v,
                           .kind = kind,
                           .types = { .replay = kt_session_replay(session), .options = compare } };
    v->has_own_outputs = true;
    if (kt_variation_visit(session, inputs, perturb, &p, err) < 0)
        return -1;
    if (!v->varied_bytes)
        return 0;
    if (kt_variation_enter(v, session, err) < 0)
        return -1;
    int status = ask_oracle(&p, session, timeout, err);
    kt_variation_leave(v, session);
    perturbed->magnitude = lower_quartile(&p);
    return status;
}
