/* Chunks are sent in batches. The pool is used as a ring, so that the GPU can fill one batch while
 * the recorder writes earlier ones, to several files at once. */
#include "tracer/capture/staging.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"
#include "common/util/progress.h"
#include "tracer/capture/budget.h"
#include "tracer/capture/capture_send.h"
#include "tracer/capture/chunk_files.h"
#include "tracer/capture/chunk_index.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"

#define BYTES_WORTH_A_FILE (32 * KT_MIB)
/* A chunk's entry in the index is prefetched this many chunks before it is looked up. */
#define LOOK_AHEAD 16

struct piece {
    uint64_t address;
    const unsigned char *host;
    uint32_t size;
    struct kt_digest *digest;
};

struct transfer {
    struct kt_scanner *scanner;
    KT_ARRAY(struct piece) pieces;
    uint64_t bytes;
    bool torn;         /* a chunk changed after it was digested */
    size_t file_count; /* files of its own; 0 if its chunks go to shared files */
    struct kt_file_record files[KT_FILES_AT_ONCE];
    uint64_t filled[KT_FILES_AT_ONCE];
};

static unsigned withdrawals_seen;
static uint64_t pool_head, head_at_wake;

/* Waking the recorder takes a system call, and it wakes by itself a hundred times a second. So it
 * is left asleep for a small capture, unless the launch went wrong and the job may soon end. */
static void wake_recorder(void)
{
    kt_channel_wake(kt_link_channel());
    head_at_wake = pool_head;
}

/* After the recorder has given up a file, no later chunk may go to it or be assumed to be in it. */
KT_RARE static void invalidate_files(void)
{
    kt_chunk_files_seal();
    kt_chunk_index_invalidate();
}

bool kt_staging_ready(void)
{
    unsigned withdrawals = kt_link_channel()->withdrawals;
    if (withdrawals != withdrawals_seen)
        invalidate_files();
    withdrawals_seen = withdrawals;
    return !kt_capture_send_has_given_up();
}

static uint64_t padded(const struct piece *piece)
{
    return kt_round_up(piece->size, KT_DIGEST_BLOCK);
}

/* The pool is freed in order, so it must hold more batches than are being written at once. */
static uint64_t batch_limit(void)
{
    return kt_min(kt_max(kt_tracer.options.pool / 2 / KT_FILES_AT_ONCE, KT_CHUNK_SIZE), 8 * KT_MIB);
}

/* Returns the index of the piece after the batch that starts at `first`, and the batch's size. */
static size_t batch_end(const struct transfer *s, size_t first, uint64_t *size)
{
    uint64_t limit = batch_limit();
    size_t end = first;
    for (*size = 0; end < s->pieces.count && *size + padded(&s->pieces.items[end]) <= limit; end++)
        *size += padded(&s->pieces.items[end]);
    return end;
}

static int announce_files(struct transfer *s, struct kt_error *err)
{
    for (size_t first = 0, batch = 0; first < s->pieces.count; batch++) {
        uint64_t size;
        first = batch_end(s, first, &size);
        s->files[batch % s->file_count].size += size;
    }
    for (size_t i = 0; i < s->file_count; i++) {
        uint64_t chunks =
            (s->pieces.count + i) / s->file_count; /* the shares add up to the total */
        if (kt_chunk_files_begin(&s->files[i], kt_chunk_files_cost(1, s->files[i].size, chunks),
                                 err) < 0)
            return -1;
    }
    return 0;
}

static int choose_file(struct transfer *s, size_t number, struct kt_batch_record *batch,
                       struct kt_error *err)
{
    if (!s->file_count)
        return kt_chunk_files_place(batch, err);
    size_t file = number % s->file_count;
    batch->file = s->files[file].file;
    batch->file_offset = s->filled[file];
    s->filled[file] += batch->size;
    return 0;
}

/* Waits for room for `size` bytes in the pool, and gives their position. They count as taken only
 * once pool_head passes them. */
static int find_room(uint64_t size, uint64_t *position, struct kt_error *err)
{
    const struct kt_channel *channel = kt_link_channel();
    struct kt_wait_timeout timeout = { 0 };
    *position = pool_head;
    if (*position % channel->pool_size + size > channel->pool_size)
        *position = kt_round_up(*position, channel->pool_size);
    while (*position + size - channel->pool_tail > channel->pool_size)
        if (!kt_link_wait(&timeout, kt_max(kt_tracer.options.wait, 2 * KT_SECOND)))
            return kt_capture_send_give_up(err);
    return 0;
}

static int fill_batch(struct transfer *s, const struct piece *pieces, size_t count, uint64_t offset,
                      struct kt_error *err)
{
    struct kt_scanner *scanner = s->scanner;
    bool any_on_device = false;
    for (size_t i = 0; i < count; offset += padded(&pieces[i++])) {
        const struct piece *piece = &pieces[i];
        scanner->tables->jobs[i] =
            (struct kt_scan_job){ piece->address, piece->host ? 0 : piece->size,
                                  scanner->pool_on_device + offset };
        any_on_device |= !piece->host;
        if (piece->host)
            memset(mempcpy(scanner->pool + offset, piece->host, piece->size), 0,
                   padded(piece) - piece->size);
    }
    if (any_on_device && kt_scanner_run(scanner, count, false, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        struct kt_digest copied = scanner->tables->results[i].digest;
        if (!pieces[i].host && !kt_digest_equal(copied, *pieces[i].digest)) {
            *pieces[i].digest = copied;
            s->torn = true;
        }
    }
    return 0;
}

static int send_batch(const struct kt_batch_record *batch, const struct piece *pieces, size_t count,
                      struct kt_error *err)
{
    size_t size = sizeof(*batch) + count * sizeof(struct kt_chunk_row);
    kt_link_lock();
    struct kt_batch_record *record = kt_link_reserve(KT_RECORD_BATCH, size);
    if (record) {
        struct kt_chunk_row *rows = (void *)(record + 1);
        uint64_t offset = batch->file_offset;
        *record = *batch;
        for (size_t i = 0; i < count; offset += padded(&pieces[i++]))
            rows[i] = (struct kt_chunk_row){ *pieces[i].digest, offset,
                                             (uint32_t)padded(&pieces[i]), (uint32_t)batch->file };
        kt_link_commit(size);
    }
    kt_link_unlock();
    if (!record)
        return kt_capture_send_give_up(err);
    pool_head = batch->pool_position + batch->size;
    if (pool_head - head_at_wake >= batch_limit() / 2)
        wake_recorder();
    for (size_t i = 0; i < count; i++)
        kt_chunk_index_add(*pieces[i].digest, batch->file);
    return 0;
}

static int send_chunks(struct transfer *s, struct kt_error *err)
{
    if (!kt_chunk_files_shares(s->bytes)) {
        s->file_count = kt_min(s->bytes / BYTES_WORTH_A_FILE + 1, KT_FILES_AT_ONCE);
        if (kt_budget_spend(kt_chunk_files_cost(s->file_count, s->bytes, s->pieces.count), err) < 0)
            return -1;
    }
    struct kt_progress progress = kt_progress_begin("capturing", s->bytes);
    int status = s->file_count ? announce_files(s, err) : 0;
    for (size_t first = 0, number = 0; status == 0 && first < s->pieces.count; number++) {
        struct kt_batch_record batch = { 0 };
        size_t count = batch_end(s, first, &batch.size) - first;
        const struct piece *pieces = &s->pieces.items[first];
        if (find_room(batch.size, &batch.pool_position, err) < 0 ||
            fill_batch(s, pieces, count, batch.pool_position % kt_tracer.options.pool, err) < 0 ||
            choose_file(s, number, &batch, err) < 0 || send_batch(&batch, pieces, count, err) < 0)
            status = -1;
        first += count;
        kt_progress_add(&progress, batch.size);
    }
    kt_progress_end(&progress);
    if (status < 0) {
        invalidate_files();
        kt_capture_send_record(KT_RECORD_ABANDON, "", 0);
    }
    return status;
}

/* Lists the chunks of a source that need sending. If `repeats` is not NULL, only the first of
 * several chunks with the same digest is listed. */
static int collect(struct transfer *s, struct kt_capture *capture, const struct kt_source *source,
                   struct kt_map *repeats, struct kt_error *err)
{
    for (uint64_t i = 0, count = kt_chunk_count(source->size); i < count; i++) {
        struct kt_digest *digest = &capture->digests.items[source->first_digest + i];
        if (i + LOOK_AHEAD < count)
            kt_chunk_index_prefetch(digest[LOOK_AHEAD]);
        if (kt_digest_is_zero(*digest) || kt_chunk_index_use(*digest))
            continue;
        struct kt_map_entry *seen = repeats ? kt_map_put(repeats, digest->low, digest->high) : NULL;
        if (seen && seen->number++)
            continue;
        struct piece *piece = KT_PUSH(s->pieces);
        if (!piece)
            return kt_no_memory(err);
        *piece = (struct piece){ .address = source->address + i * KT_CHUNK_SIZE,
                                 .host = source->host ? source->host + i * KT_CHUNK_SIZE : NULL,
                                 .size = (uint32_t)kt_chunk_length(source->size, i),
                                 .digest = digest };
        if (source->shadow)
            piece->address = kt_shadow_copy_of(source->shadow, piece->address, piece->size);
        s->bytes += padded(piece);
    }
    return 0;
}

int kt_staging_store(struct kt_scanner *scanner, struct kt_capture *capture,
                     const struct kt_source *sources, size_t count, struct kt_error *err)
{
    /* A chunk that changed while it was copied no longer stands for its repeats, so a second round
     * then sends each of them. */
    for (int round = 0; round < 2; round++) {
        struct transfer transfer = { .scanner = scanner };
        struct kt_map repeats = { 0 };
        int status = 0;
        for (size_t i = 0; status == 0 && i < count; i++)
            status = collect(&transfer, capture, &sources[i], round ? NULL : &repeats, err);
        kt_map_clear(&repeats);
        if (status == 0 && transfer.pieces.count)
            status = send_chunks(&transfer, err);
        free(transfer.pieces.items);
        if (status < 0 || !transfer.torn)
            return status;
        kt_capture_add_gap(capture, KT_GAP_OVERLAP, "its memory changed while it was being saved");
    }
    return 0;
}

KT_HOT KT_APART int kt_staging_send_tables(const struct kt_capture *capture, struct kt_error *err)
{
    KT_EACH (name, capture->names)
        if (kt_capture_send(KT_RECORD_NAME, *name, strnlen(*name, KT_NAME_LIMIT), NULL, 0, err) < 0)
            return -1;
    for (uint64_t i = 0; i < kt_section_count; i++) {
        struct kt_any_array rows = kt_section_rows(capture, &kt_sections[i]);
        if (!rows.count)
            continue;
        size_t row_size = kt_sections[i].layout->size, most = KT_RECORD_LIMIT / 2 / row_size;
        for (size_t first = 0; first < rows.count; first += most)
            if (kt_capture_send(KT_RECORD_ROWS, &i, sizeof(i),
                                (char *)rows.items + first * row_size,
                                kt_min(most, rows.count - first) * row_size, err) < 0)
                return -1;
    }
    return 0;
}

int kt_staging_publish(const struct kt_capture *capture, struct kt_error *err)
{
    kt_chunk_files_seal();
    if (kt_staging_send_tables(capture, err) < 0)
        return -1;
    if (capture->awaits_tensors)
        kt_capture_send_record(KT_RECORD_AWAIT, "", 0);
    if (kt_capture_send(KT_RECORD_CAPTURE, &capture->info, sizeof(capture->info), NULL, 0, err) < 0)
        return -1;
    if (capture->info.outcome != KT_OUTCOME_UNKNOWN && capture->info.outcome != KT_OUTCOME_FINISHED)
        wake_recorder();
    return 0;
}

void kt_staging_send_tensors(uint64_t launch, const struct kt_tensor_row *tensors, size_t count)
{
    kt_capture_send(KT_RECORD_TENSORS, &launch, sizeof(launch), tensors, count * sizeof(*tensors),
                    &(struct kt_error){ 0 });
    if (!kt_tracer.is_recording)
        wake_recorder();
}

void kt_staging_retract(void)
{
    kt_capture_send_record(KT_RECORD_RETRACT, "", 0);
}

void kt_staging_withdraw(uint64_t launch)
{
    kt_capture_send_record(KT_RECORD_WITHDRAW, &launch, sizeof(launch));
}
