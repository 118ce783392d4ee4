#include "replay/check/trials.h"

#include <stdlib.h>

#define FLOAT_EXPONENT 0x7f800000u

static int list_chunks(struct kt_trials *t, struct kt_error *err)
{
    const struct kt_player *p = t->player;
    for (uint32_t b = 0; b < p->capture->buffers.count; b++)
        for (uint32_t i = 0;
             kt_player_address(p, b) && i < p->first_chunks[b + 1] - p->first_chunks[b]; i++) {
            struct kt_chunk_change chunk = { .buffer = b, .chunk = i };
            struct kt_scan_job job = { kt_player_address(p, b) + i * KT_CHUNK_SIZE,
                                       kt_chunk_length(p->capture->buffers.items[b].size, i), 0 };
            if (!kt_array_append(&t->chunks, sizeof(chunk), &chunk, 1) ||
                !kt_array_append(&t->jobs, sizeof(job), &job, 1))
                return kt_no_memory(err);
        }
    return 0;
}

static struct kt_chunk_changes all_chunks(const struct kt_trials *t)
{
    return (struct kt_chunk_changes){ t->chunks.items, t->chunks.count };
}

int kt_trials_save(struct kt_trials *t, struct kt_error *err)
{
    t->placed = t->player->placed;
    if ((!t->chunks.count && list_chunks(t, err) < 0) ||
        kt_stash_reserve(&t->stash, kt_stash_size(t->player, all_chunks(t)), err) < 0)
        return -1;
    return kt_stash_save(&t->stash, 0, t->player, all_chunks(t), err);
}

int kt_trials_restore(struct kt_trials *t, struct kt_error *err)
{
    t->player->placed = t->placed;
    return kt_stash_restore(&t->stash, 0, t->player, all_chunks(t), err);
}

static void add_download(void *context, size_t operation, const void *bytes, size_t size)
{
    struct kt_trial_outcome *outcome = context;
    struct kt_download_sum sum = { operation, kt_hash(bytes, size), 0 };
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)bytes + at, sizeof(word));
        sum.nans += (word & FLOAT_EXPONENT) == FLOAT_EXPONENT;
    }
    outcome->out_of_memory |= !kt_array_append(&outcome->downloads, sizeof(sum), &sum, 1);
}

void kt_trials_begin(struct kt_trials *t, struct kt_trial_outcome *outcome)
{
    outcome->chunks.count = outcome->downloads.count = 0;
    t->player->on_download = add_download;
    t->player->download_context = outcome;
}

static int by_operation(const void *a, const void *b)
{
    return kt_order(((const struct kt_download_sum *)a)->operation,
                    ((const struct kt_download_sum *)b)->operation);
}

int kt_trials_end(struct kt_trials *t, struct kt_trial_outcome *outcome, struct kt_error *err)
{
    struct kt_player *p = t->player;
    p->on_download = NULL;
    if (p->error)
        return 0;
    if (outcome->downloads.count)
        qsort(outcome->downloads.items, outcome->downloads.count, sizeof(*outcome->downloads.items),
              by_operation);
    if (outcome->out_of_memory || (t->jobs.count && !KT_EXTEND(outcome->chunks, t->jobs.count)))
        return kt_no_memory(err);
    if (kt_gpu_digest(p->digester, t->jobs.items, t->jobs.count, outcome->chunks.items,
                      p->session->stream, err) < 0)
        return -1;
    for (size_t i = 0; i < t->chunks.count; i++) {
        struct kt_download_sum sum = { KT_NEVER, outcome->chunks.items[i].low, 0 };
        if (kt_memory_is_shared(p->capture->buffers.items[t->chunks.items[i].buffer].memory) &&
            !kt_array_append(&outcome->downloads, sizeof(sum), &sum, 1))
            return kt_no_memory(err);
    }
    return 0;
}

static int fill_masked(const struct kt_access *access, unsigned char value, CUstream stream,
                       struct kt_error *err)
{
    static unsigned char bytes[KT_TILE_SIZE];
    size_t size = access->end - access->start;
    if (KT_CU(err, cuMemcpyDtoHAsync, bytes, access->start, size, stream) < 0 ||
        KT_CU(err, cuStreamSynchronize, stream) < 0)
        return -1;
    for (uint64_t at = access->start; at != KT_NOWHERE; at = kt_access_next(access, at + 1))
        bytes[at - access->start] = value;
    if (KT_CU(err, cuMemcpyHtoDAsync, access->start, bytes, size, stream) < 0)
        return -1;
    return KT_CU(err, cuStreamSynchronize, stream);
}

int kt_trials_fill(struct kt_trials *t, const struct kt_footprint *bytes, unsigned char value,
                   struct kt_error *err)
{
    CUstream stream = t->player->session->stream;
    KT_EACH (access, *bytes)
        if ((access->mask ? fill_masked(access, value, stream, err)
                          : KT_CU(err, cuMemsetD8Async, access->start, value,
                                  access->end - access->start, stream)) < 0)
            return -1;
    return 0;
}

void kt_trials_free(struct kt_trials *t)
{
    t->player->on_download = NULL;
    kt_stash_free(&t->stash, t->player);
    free(t->chunks.items);
    free(t->jobs.items);
}

static bool has_same_download(const struct kt_trial_outcome *a, const struct kt_trial_outcome *b,
                              size_t i)
{
    return a->downloads.items[i].hash == b->downloads.items[i].hash;
}

static bool has_same_chunk(const struct kt_trial_outcome *a, const struct kt_trial_outcome *b,
                           size_t i)
{
    return kt_digest_equal(a->chunks.items[i], b->chunks.items[i]);
}

bool kt_trial_downloads_equal(const struct kt_trial_outcome *a, const struct kt_trial_outcome *b)
{
    for (size_t i = 0; i < a->downloads.count; i++)
        if (!has_same_download(a, b, i))
            return false;
    return true;
}

bool kt_trial_outcomes_equal(const struct kt_trial_outcome *a, const struct kt_trial_outcome *b)
{
    for (size_t i = 0; i < a->chunks.count; i++)
        if (!has_same_chunk(a, b, i))
            return false;
    return kt_trial_downloads_equal(a, b);
}

bool kt_trial_outcomes_split(const struct kt_trial_outcome a[2], const struct kt_trial_outcome b[2])
{
    for (size_t i = 0; i < a->chunks.count; i++)
        if (has_same_chunk(a, a + 1, i) && has_same_chunk(b, b + 1, i) && !has_same_chunk(a, b, i))
            return true;
    for (size_t i = 0; i < a->downloads.count; i++)
        if (has_same_download(a, a + 1, i) && has_same_download(b, b + 1, i) &&
            !has_same_download(a, b, i))
            return true;
    return false;
}

void kt_trial_outcomes_free(struct kt_trial_outcome *outcomes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(outcomes[i].chunks.items);
        free(outcomes[i].downloads.items);
    }
}
