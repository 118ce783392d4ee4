#include "replay/challenge/poison.h"

#include "replay/engine/attempt.h"

struct poisoner {
    struct kt_variation *variation;
    const struct kt_replay *replay;
    struct kt_stretch read; /* the start of the chunk in `answer`, once that has a size */
};

static unsigned char answer[KT_CHUNK_SIZE];

/* Whole floats of 0xff are NaNs. */
static unsigned char poison_for(unsigned char right)
{
    return right == 0xff ? 0x7b : 0xff;
}

static int poison(void *context, struct kt_stretch s, struct kt_error *err)
{
    struct poisoner *p = context;
    uint64_t chunk = s.offset / KT_CHUNK_SIZE, start = s.offset % KT_CHUNK_SIZE;
    unsigned char *bytes =
        kt_variation_chunk(p->variation, p->replay, s.region, chunk, KT_BEFORE, err);
    bool is_read =
        p->read.size && p->read.region == s.region && p->read.offset / KT_CHUNK_SIZE == chunk;
    if (!bytes ||
        (!is_read && kt_chunk_read(p->replay, s.region, chunk, KT_AFTER, answer, err) < 0))
        return -1;
    p->read = s;
    for (uint64_t i = start; i < start + s.size; i++)
        bytes[i] = poison_for(answer[i]);
    p->variation->varied_bytes += s.size;
    return 0;
}

/* A tensor or a TMA descriptor may cover more than the launch writes. The GPU holds what the
 * recorded code has left, and the poison that it has left is taken back. */
static int trim(struct kt_variation *v, struct kt_session *session, struct kt_error *err)
{
    unsigned char *got = session->slabs[0].bytes, *before = session->slabs[1].bytes;
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&v->chunks[KT_BEFORE], e));) {
        uint64_t size = kt_chunk_length(v->regions[e->a].size, e->b);
        unsigned char *bytes = e->pointer;
        if (KT_CU(err, cuMemcpyDtoHAsync, got,
                  session->mounted.placement.addresses[e->a] + e->b * KT_CHUNK_SIZE, size,
                  session->stream) < 0 ||
            KT_CU(err, cuStreamSynchronize, session->stream) < 0 ||
            kt_chunk_read(v->original, e->a, e->b, KT_BEFORE, before, err) < 0)
            return -1;
        for (uint64_t i = 0; i < size; i++)
            if (got[i] == bytes[i] && bytes[i] != before[i]) {
                bytes[i] = before[i];
                v->varied_bytes--;
            }
    }
    return 0;
}

static int validate(struct kt_variation *v, struct kt_session *session, uint64_t timeout,
                    const struct kt_compare_options *compare, struct kt_error *err)
{
    struct kt_code recorded = kt_replay_recorded_code(v->original, 0);
    struct kt_attempt attempt;
    for (int round = 0; round < 2; round++) {
        if ((round && trim(v, session, err) < 0) ||
            kt_attempt(session, &recorded, timeout, compare, &attempt, err) != KT_ATTEMPT_RAN)
            return -1;
        if (attempt.run.error)
            break;
        if (!attempt.memory.differing_bytes)
            return 0;
    }
    return kt_fail_unavailable(err, "the recorded code is not right under poison either");
}

int kt_poison_make(struct kt_variation *v, struct kt_session *session, const struct kt_usage *usage,
                   uint64_t timeout, const struct kt_compare_options *compare, struct kt_error *err)
{
    struct poisoner p = { .variation = v, .replay = kt_session_replay(session) };
    struct kt_footprint bytes = { 0 };
    kt_usage_list_only_written(usage, &bytes);
    int status = kt_variation_visit(session, &bytes, poison, &p, err);
    kt_footprint_free(&bytes);
    if (status < 0 || !v->varied_bytes)
        return status;
    if (kt_variation_enter(v, session, err) < 0)
        return -1;
    status = validate(v, session, timeout, compare, err);
    kt_variation_leave(v, session);
    return status;
}

bool kt_poison_remains(const struct kt_difference *d)
{
    for (size_t i = 0; i < kt_type_size(d->type); i++)
        if (d->got[i] != poison_for(d->expected[i]))
            return false;
    return true;
}
