#include "replay/recording/changes.h"

#include <stdlib.h>

#include "common/util/progress.h"

static uint64_t length_of(const struct kt_player *p, const struct kt_chunk_change *c)
{
    return kt_chunk_length(p->capture->buffers.items[c->buffer].size, c->chunk);
}

static uint64_t address_of(const struct kt_player *p, const struct kt_chunk_change *c)
{
    return kt_player_address(p, c->buffer) + c->chunk * KT_CHUNK_SIZE;
}

/* Leaves the chunks' digests in `results`. */
static int digest(struct kt_changes *c, struct kt_player *p, struct kt_chunk_changes chunks,
                  struct kt_error *err)
{
    c->jobs.count = c->results.count = 0;
    if (!KT_EXTEND(c->jobs, chunks.count + 1) || !KT_EXTEND(c->results, chunks.count + 1))
        return kt_no_memory(err);
    for (size_t i = 0; i < chunks.count; i++)
        c->jobs.items[i] = (struct kt_scan_job){ address_of(p, &chunks.items[i]),
                                                 length_of(p, &chunks.items[i]), 0 };
    return kt_gpu_digest(p->digester, c->jobs.items, chunks.count, c->results.items,
                         p->session->stream, err);
}

static int scan_from(struct kt_changes *c, struct kt_player *p, size_t first_buffer,
                     size_t operation, struct kt_chunk_changes *changed, struct kt_error *err)
{
    size_t kept = 0;
    c->scanned.count = 0;
    for (size_t b = first_buffer; b < p->capture->operations.items[operation].buffers; b++) {
        size_t count = p->first_chunks[b + 1] - p->first_chunks[b];
        if (p->index->lives[b].replaced <= operation)
            continue;
        struct kt_chunk_change *chunks = KT_EXTEND(c->scanned, count);
        if (!chunks)
            return kt_no_memory(err);
        for (size_t i = 0; i < count; i++)
            chunks[i] = (struct kt_chunk_change){ .buffer = (uint32_t)b, .chunk = (uint32_t)i };
    }
    if (digest(c, p, (struct kt_chunk_changes){ c->scanned.items, c->scanned.count }, err) < 0)
        return -1;
    for (size_t i = 0; i < c->scanned.count; i++) {
        struct kt_chunk_change chunk = c->scanned.items[i];
        struct kt_digest *known = &c->digests[p->first_chunks[chunk.buffer] + chunk.chunk];
        if (kt_digest_equal(*known, c->results.items[i]))
            continue;
        chunk.digest = *known = c->results.items[i];
        c->scanned.items[kept++] = chunk;
    }
    *changed = (struct kt_chunk_changes){ c->scanned.items, kept };
    return 0;
}

int kt_changes_scan(struct kt_changes *c, struct kt_player *p, size_t operation,
                    struct kt_chunk_changes *changed, struct kt_error *err)
{
    return scan_from(c, p, 0, operation, changed, err);
}

int kt_changes_enter(struct kt_changes *c, struct kt_player *p, size_t operation,
                     struct kt_error *err)
{
    size_t first_new = p->placed;
    if (kt_player_enter(p, operation, err) < 0)
        return -1;
    return scan_from(c, p, first_new, operation, &(struct kt_chunk_changes){ 0 }, err);
}

static int trace_operation(struct kt_changes *c, struct kt_player *p, size_t operation,
                           struct kt_error *err)
{
    struct kt_chunk_changes changed;
    if (kt_changes_enter(c, p, operation, err) < 0 || kt_player_run(p, operation, err) < 0)
        return -1;
    if (p->error || !kt_operation_is_work(&p->capture->operations.items[operation]))
        return 0;
    if (kt_changes_scan(c, p, operation, &changed, err) < 0)
        return -1;
    KT_EACH (chunk, changed) {
        struct kt_chunk_change *kept = KT_PUSH(c->all);
        if (!kept)
            return kt_no_memory(err);
        *kept = *chunk;
    }
    return 0;
}

int kt_changes_trace(struct kt_changes *c, struct kt_player *p, size_t end, struct kt_error *err)
{
    const struct kt_capture *capture = p->capture;
    if (!(c->ends = calloc(capture->operations.count, sizeof(*c->ends))) ||
        !(c->digests = calloc(p->first_chunks[capture->buffers.count] + 1, sizeof(*c->digests))))
        return kt_no_memory(err);
    int status = kt_player_rewind(p, err);
    struct kt_progress progress = kt_progress_begin("following writes", end);
    progress.counts = true;
    for (size_t i = 0; i < capture->operations.count; i++) {
        if (status == 0 && i < end && !p->error) {
            status = trace_operation(c, p, i, err);
            kt_progress_add(&progress, 1);
        }
        c->ends[i] = c->all.count;
    }
    kt_progress_end(&progress);
    return status;
}

struct kt_chunk_changes kt_changes_of(const struct kt_changes *c, size_t operation)
{
    size_t first = operation ? c->ends[operation - 1] : 0, count = c->ends[operation] - first;
    return (struct kt_chunk_changes){ count ? c->all.items + first : NULL, count };
}

static uint64_t add_to_hash(uint64_t hash, struct kt_digest digest)
{
    return kt_hash((uint64_t[]){ hash, digest.low, digest.high }, 3 * sizeof(uint64_t));
}

uint64_t kt_changes_hash(struct kt_chunk_changes chunks)
{
    uint64_t hash = 0;
    KT_EACH (chunk, chunks)
        hash = add_to_hash(hash, chunk->digest);
    return hash;
}

int kt_changes_hash_now(struct kt_changes *c, struct kt_player *p, struct kt_chunk_changes chunks,
                        uint64_t *hash, struct kt_error *err)
{
    *hash = 0;
    if (digest(c, p, chunks, err) < 0)
        return -1;
    for (size_t i = 0; i < chunks.count; i++)
        *hash = add_to_hash(*hash, c->results.items[i]);
    return 0;
}

void kt_changes_free(struct kt_changes *c)
{
    free(c->all.items);
    free(c->ends);
    free(c->digests);
    free(c->scanned.items);
    free(c->jobs.items);
    free(c->results.items);
}

uint64_t kt_stash_size(const struct kt_player *p, struct kt_chunk_changes chunks)
{
    uint64_t size = 0;
    KT_EACH (chunk, chunks)
        size += length_of(p, chunk);
    return size;
}

int kt_stash_reserve(struct kt_stash *stash, uint64_t size, struct kt_error *err)
{
    if (size <= stash->size)
        return 0;
    if (stash->memory)
        kt_cu.cuMemFree(stash->memory);
    *stash = (struct kt_stash){ 0 };
    if (KT_CU(err, cuMemAlloc, &stash->memory, size) < 0)
        return kt_error_wrap(err, "cannot get %s of GPU memory", kt_size_text(size).text);
    stash->size = size;
    return 0;
}

/* Neighbouring chunks of a buffer go in one copy. */
static int move(CUdeviceptr place, bool saves, struct kt_player *p, struct kt_chunk_changes chunks,
                struct kt_error *err)
{
    for (size_t first = 0, end; first < chunks.count; first = end) {
        const struct kt_chunk_change *c = &chunks.items[first];
        uint64_t address = address_of(p, c), size = 0;
        for (end = first; end < chunks.count && chunks.items[end].buffer == c->buffer &&
                          chunks.items[end].chunk == c->chunk + (end - first);
             end++)
            size += length_of(p, &chunks.items[end]);
        if (KT_CU(err, cuMemcpyAsync, saves ? place : address, saves ? address : place, size,
                  p->session->stream) < 0)
            return -1;
        place += size;
    }
    return 0;
}

int kt_stash_save(const struct kt_stash *stash, uint64_t position, struct kt_player *p,
                  struct kt_chunk_changes chunks, struct kt_error *err)
{
    return move(stash->memory + position, true, p, chunks, err);
}

int kt_stash_restore(const struct kt_stash *stash, uint64_t position, struct kt_player *p,
                     struct kt_chunk_changes chunks, struct kt_error *err)
{
    return move(stash->memory + position, false, p, chunks, err);
}

/* Freeing would wait for a kernel that hangs. */
void kt_stash_free(struct kt_stash *stash, const struct kt_player *p)
{
    if (stash->memory && !kt_session_is_lost(p->session))
        kt_cu.cuMemFree(stash->memory);
    *stash = (struct kt_stash){ 0 };
}
