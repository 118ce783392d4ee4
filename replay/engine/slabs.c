#include "replay/engine/slabs.h"

#include "common/util/progress.h"

static bool needs_patches(const struct kt_mounted_case *m, size_t region)
{
    unsigned flags = m->replay->regions[region].flags;
    return !(flags & KT_REGION_ARRAY) &&
           ((flags & KT_REGION_POINTS_TO_VARIABLES) || m->placement.moved_allocations ||
            m->replay->code_pointer_count);
}

bool kt_slabs_keeps_initial_value(const struct kt_session *s, size_t region)
{
    return kt_mounted_runs_other_code(&s->mounted) &&
           (s->mounted.replay->regions[region].flags & KT_REGION_AS_LOADED);
}

int kt_slabs_read(const struct kt_session *s, struct kt_slice slice, enum kt_phase phase,
                  void *data, int *fill_byte, uint64_t *patches, struct kt_error *err)
{
    const struct kt_mounted_case *m = &s->mounted;
    const struct kt_memory_source *source = &m->replay->source;
    *fill_byte = KT_NO_FILL;
    if (source->read(source->context, slice, phase, data, fill_byte, err) < 0)
        return -1;
    if (*fill_byte == KT_NO_FILL && needs_patches(m, slice.region))
        *patches += kt_placement_patch(&m->placement, data, slice.size, sizeof(uint64_t));
    return 0;
}

int kt_slabs_upload(struct kt_session *s, struct kt_slice slice, struct kt_error *err)
{
    CUdeviceptr address = s->mounted.placement.addresses[slice.region] + slice.offset;
    struct kt_slab *slab = &s->slabs[s->next_slab++ % KT_COUNT(s->slabs)];
    int fill_byte;
    if (KT_CU(err, cuEventSynchronize, slab->copied) < 0 ||
        kt_slabs_read(s, slice, KT_BEFORE, slab->bytes, &fill_byte, &s->mounted.patches, err) < 0)
        return -1;
    if (fill_byte != KT_NO_FILL)
        return KT_CU(err, cuMemsetD8Async, address, (unsigned char)fill_byte, slice.size,
                     s->stream);
    if (KT_CU(err, cuMemcpyHtoDAsync, address, slab->bytes, slice.size, s->stream) < 0)
        return -1;
    return KT_CU(err, cuEventRecord, slab->copied, s->stream);
}

static const bool *find_matches(struct kt_session *s, const struct kt_slab_walk *walk)
{
    struct kt_mounted_case *m = &s->mounted;
    if (!walk->match)
        return NULL;
    for (size_t i = 0; i < m->replay->region_count; i++) {
        bool verbatim = !needs_patches(m, i) && !kt_slabs_keeps_initial_value(s, i);
        m->verbatim_addresses[i] = verbatim ? m->placement.addresses[i] : 0;
    }
    struct kt_match_query query = { .replay = m->replay,
                                    .phase = walk->phase,
                                    .addresses = m->verbatim_addresses,
                                    .stream = s->stream };
    return walk->match(s->hooks.context, &query);
}

/* Each array has an entry for each chunk of a region, or is NULL. */
struct skipped_chunks {
    const bool *matches, *left_out;
};

static bool is_skipped(struct skipped_chunks skipped, uint64_t chunk)
{
    return (skipped.matches && skipped.matches[chunk]) ||
           (skipped.left_out && skipped.left_out[chunk]);
}

static enum kt_walk_step walk_region(struct kt_session *s, const struct kt_slab_walk *walk,
                                     size_t region, struct skipped_chunks skipped,
                                     struct kt_progress *progress, struct kt_error *err)
{
    uint64_t size = s->mounted.replay->regions[region].size, chunks = kt_chunk_count(size);
    enum kt_walk_step step = KT_WALK_ON;
    for (uint64_t first = 0, end; step == KT_WALK_ON && first < chunks; first = end) {
        uint64_t limit = kt_min(chunks, first + s->slab_size / KT_CHUNK_SIZE);
        for (end = first + 1;
             end < limit && is_skipped(skipped, end) == is_skipped(skipped, first);)
            end++;
        struct kt_slice slice = { .region = region, .offset = first * KT_CHUNK_SIZE };
        slice.size = kt_min(end * KT_CHUNK_SIZE, size) - slice.offset;
        if (!is_skipped(skipped, first))
            step = walk->visit(s, slice, walk->context, err);
        kt_progress_add(progress, slice.size);
    }
    return step;
}

int kt_slabs_walk(struct kt_session *s, const struct kt_slab_walk *walk, struct kt_error *err)
{
    const struct kt_replay *replay = s->mounted.replay;
    if (s->hooks.heartbeat)
        s->hooks.heartbeat(s->hooks.context);
    struct skipped_chunks skipped = { find_matches(s, walk), walk->left_out };
    struct kt_progress progress = kt_progress_begin(walk->what, kt_replay_size(replay));
    enum kt_walk_step step = KT_WALK_ON;
    for (size_t i = 0; step == KT_WALK_ON && i < replay->region_count; i++) {
        if (s->mounted.placement.addresses[i])
            step = walk_region(s, walk, i, skipped, &progress, err);
        if (skipped.matches)
            skipped.matches += kt_chunk_count(replay->regions[i].size);
        if (skipped.left_out)
            skipped.left_out += kt_chunk_count(replay->regions[i].size);
    }
    kt_progress_end(&progress);
    return step == KT_WALK_FAILED ? -1 : KT_CU(err, cuStreamSynchronize, s->stream);
}
