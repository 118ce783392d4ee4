#include "replay/challenge/variation.h"

#include <stdlib.h>

static int read_varied(void *context, struct kt_slice slice, enum kt_phase phase, void *data,
                       int *fill_byte, struct kt_error *err)
{
    const struct kt_variation *v = context;
    const struct kt_memory_source *source = &v->original->source;
    if (source->read(source->context, slice, phase, data, fill_byte, err) < 0)
        return -1;
    for (uint64_t at = 0; at < slice.size; at += KT_CHUNK_SIZE) {
        const void *bytes =
            kt_map_get(&v->chunks[phase], slice.region, (slice.offset + at) / KT_CHUNK_SIZE);
        if (!bytes)
            continue;
        if (*fill_byte != KT_NO_FILL)
            memset(data, *fill_byte, slice.size);
        *fill_byte = KT_NO_FILL;
        memcpy((char *)data + at, bytes, kt_min(KT_CHUNK_SIZE, slice.size - at));
    }
    return 0;
}

/* A region counts as changed if the launch may have anything to do there. */
int kt_variation_enter(struct kt_variation *v, struct kt_session *session, struct kt_error *err)
{
    const struct kt_replay *original = v->original = session->mounted.replay;
    if (!(v->regions = calloc(original->region_count + 1, sizeof(*v->regions))))
        return kt_no_memory(err);
    for (size_t i = 0; i < original->region_count; i++)
        v->regions[i] = original->regions[i];
    const struct kt_map *telling = &v->chunks[v->has_own_outputs ? KT_AFTER : KT_BEFORE];
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(telling, e));) {
        const void *before = kt_map_get(&v->chunks[KT_BEFORE], e->a, e->b);
        if (!v->has_own_outputs || !before ||
            memcmp(before, e->pointer, kt_chunk_length(v->regions[e->a].size, e->b)) != 0)
            v->regions[e->a].flags |= KT_REGION_CHANGED;
    }
    v->replay = *original;
    v->replay.regions = v->regions;
    /* The recorded code has its say on a variation first, so no gap of the capture is an excuse. */
    v->replay.inconclusive_reason = v->replay.fault_excuse = NULL;
    v->replay.source = (struct kt_memory_source){ .read = read_varied, .context = v };
    session->mounted.replay = &v->replay;
    return 0;
}

void kt_variation_leave(struct kt_variation *v, struct kt_session *session)
{
    session->mounted.replay = v->original;
    free(v->regions);
    v->regions = NULL;
}

const struct kt_variation *kt_variation_of(const struct kt_replay *replay)
{
    return replay->source.read == read_varied ? replay->source.context : NULL;
}

void kt_variation_unmatch(const struct kt_variation *v, enum kt_phase phase, bool *matches)
{
    for (size_t region = 0; region < v->replay.region_count; region++)
        for (uint64_t chunk = 0; chunk < kt_chunk_count(v->regions[region].size);
             chunk++, matches++)
            *matches = *matches && !kt_map_find(&v->chunks[phase], region, chunk);
}

unsigned char *kt_variation_chunk(struct kt_variation *v, const struct kt_replay *replay,
                                  size_t region, uint64_t chunk, enum kt_phase phase,
                                  struct kt_error *err)
{
    unsigned char *bytes = kt_map_get(&v->chunks[phase], region, chunk);
    if (bytes)
        return bytes;
    struct kt_map_entry *entry = NULL;
    if ((bytes = malloc(kt_chunk_length(replay->regions[region].size, chunk))) &&
        kt_chunk_read(replay, region, chunk, phase, bytes, err) < 0) {
        free(bytes);
        return NULL;
    }
    if (bytes && (entry = kt_map_put(&v->chunks[phase], region, chunk)))
        return entry->pointer = bytes;
    free(bytes);
    (void)kt_no_memory(err);
    return NULL;
}

/* Returns the end of the bytes that follow each other from one that the access has. */
static uint64_t end_of_stretch(const struct kt_access *access, uint64_t address)
{
    for (uint64_t at = kt_round_down(address, 64); access->mask && at < access->end; at += 64) {
        uint64_t gaps = ~kt_access_word(access, at) & UINT64_MAX << (kt_max(address, at) - at);
        if (gaps)
            return at + (uint64_t)__builtin_ctzll(gaps);
    }
    return access->end;
}

uint64_t kt_variation_base(const struct kt_mounted_case *mounted, size_t region)
{
    const struct kt_region *r = &mounted->replay->regions[region];
    return r->variable ? mounted->placement.addresses[region] : r->address;
}

static int visit_region(const struct kt_session *session, size_t index,
                        const struct kt_access *access, kt_stretch_visitor *visit, void *context,
                        struct kt_error *err)
{
    const struct kt_region *region = &session->mounted.replay->regions[index];
    uint64_t base = kt_variation_base(&session->mounted, index);
    if (region->flags & (KT_REGION_ARRAY | KT_REGION_AS_LOADED) || base >= access->end)
        return 0;
    for (uint64_t at = kt_access_next(access, base);
         at != KT_NOWHERE && at - base < region->size;) {
        uint64_t offset = at - base;
        uint64_t end = kt_min(kt_min(end_of_stretch(access, at) - base, region->size),
                              kt_round_down(offset, KT_CHUNK_SIZE) + KT_CHUNK_SIZE);
        if (visit(context, (struct kt_stretch){ index, offset, end - offset }, err) < 0)
            return -1;
        at = kt_access_next(access, base + end);
    }
    return 0;
}

int kt_variation_visit(const struct kt_session *session, const struct kt_footprint *bytes,
                       kt_stretch_visitor *visit, void *context, struct kt_error *err)
{
    if (bytes->out_of_memory)
        return kt_no_memory(err);
    KT_EACH (access, *bytes)
        for (size_t i = 0; i < session->mounted.replay->region_count; i++)
            if (visit_region(session, i, access, visit, context, err) < 0)
                return -1;
    return 0;
}

void kt_variation_free(struct kt_variation *v)
{
    for (struct kt_map *chunks = v->chunks; chunks < v->chunks + KT_COUNT(v->chunks); chunks++) {
        for (const struct kt_map_entry *e = NULL; (e = kt_map_next(chunks, e));)
            free(e->pointer);
        kt_map_clear(chunks);
    }
    *v = (struct kt_variation){ 0 };
}
