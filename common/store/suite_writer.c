#include "common/store/suite_writer.h"

#include <stdlib.h>

#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_storage.h"
#include "common/store/h5/h5_table.h"
#include "common/store/h5/table_writer.h"
#include "common/util/files.h"
#include "common/util/map.h"

#define BLOCK_BYTES (256 * KT_KIB)

struct kt_suite_writer {
    struct kt_atomic_file output;
    hid_t h5, data;
    struct kt_table_writer *cases, *extents, *chunks, *tables[KT_SUITE_TABLES];
    struct kt_strlist processes;
    struct kt_map written;
    uint64_t blocks;            /* of KT_CHUNK_SIZE in `data`, counting the shared one */
    uint64_t shared_at, filled; /* the block that small chunks share: its offset and use */
    unsigned char chunk[KT_CHUNK_SIZE], shared[KT_CHUNK_SIZE];
};

static int begin_table(const struct kt_suite_writer *w, const char *name,
                       const struct kt_layout *layout, struct kt_table_writer **table,
                       struct kt_error *err)
{
    return kt_table_writer_new(w->h5, name, layout, BLOCK_BYTES / layout->size, 1, table, err);
}

static int begin(struct kt_suite_writer *w, struct kt_error *err)
{
    if ((w->h5 = kt_h5_create(w->output.temporary, "suite", KT_SUITE_VERSION, err)) < 0 ||
        (w->data = kt_h5_create_blob(w->h5, "data", 0, true, 0, err)) < 0 ||
        begin_table(w, "cases", &kt_capture_info_layout, &w->cases, err) < 0 ||
        begin_table(w, "extents", kt_extent_layout(), &w->extents, err) < 0 ||
        begin_table(w, "chunks", &kt_chunk_layout, &w->chunks, err) < 0)
        return -1;
    for (size_t i = 0; i < KT_SUITE_TABLES; i++)
        if (begin_table(w, kt_suite_table(i).name, kt_suite_table(i).layout, &w->tables[i], err) <
            0)
            return -1;
    return 0;
}

int kt_suite_writer_new(const char *path, struct kt_suite_writer **out, struct kt_error *err)
{
    struct kt_suite_writer *w = calloc(1, sizeof(*w));
    if (!w)
        return kt_no_memory(err);
    w->h5 = w->data = H5I_INVALID_HID;
    if (kt_atomic_file_begin(&w->output, path, err) < 0) {
        free(w);
        return -1;
    }
    if (begin(w, err) < 0)
        return kt_suite_writer_finish(w, -1, err);
    *out = w;
    return 0;
}

static int write_block(const struct kt_suite_writer *w, uint64_t offset, const void *block,
                       struct kt_error *err)
{
    hsize_t size = w->blocks * KT_CHUNK_SIZE;
    if (H5Dset_extent(w->data, &size) < 0)
        return kt_h5_write_failed(err);
    return kt_h5_write_blob_chunk(w->data, offset, block, KT_CHUNK_SIZE, true, err);
}

static int close_shared_block(struct kt_suite_writer *w, struct kt_error *err)
{
    int status = w->filled ? write_block(w, w->shared_at, w->shared, err) : 0;
    memset(w->shared, 0, w->filled);
    w->filled = 0;
    return status;
}

/* A short chunk is stored with the padding that its digest covers, because chunks of slightly
 * different lengths can have the same digest. */
static int store_chunk(struct kt_suite_writer *w, struct kt_digest digest, uint64_t length,
                       struct kt_error *err)
{
    struct kt_chunk_row row = { digest, .size = (uint32_t)kt_round_up(length, KT_DIGEST_BLOCK) };
    if (length == KT_CHUNK_SIZE) {
        row.offset = w->blocks++ * KT_CHUNK_SIZE;
        if (write_block(w, row.offset, w->chunk, err) < 0)
            return -1;
    } else {
        if (w->filled + row.size > KT_CHUNK_SIZE && close_shared_block(w, err) < 0)
            return -1;
        if (!w->filled)
            w->shared_at = w->blocks++ * KT_CHUNK_SIZE;
        row.offset = w->shared_at + w->filled;
        memcpy(w->shared + w->filled, w->chunk, length);
        w->filled += row.size;
    }
    if (!kt_map_put(&w->written, digest.low, digest.high))
        return kt_no_memory(err);
    return kt_table_writer_append(w->chunks, &row, 1, err);
}

static int store_blob(struct kt_suite_writer *w, struct kt_capture_file *source,
                      struct kt_blob blob, struct kt_error *err)
{
    for (uint64_t i = 0; blob.digests && i < kt_chunk_count(blob.size); i++) {
        uint64_t length = kt_chunk_length(blob.size, i);
        if (kt_digest_has_bytes(blob.digests[i]) &&
            !kt_map_find(&w->written, blob.digests[i].low, blob.digests[i].high) &&
            (kt_capture_file_read(source, &blob, i * KT_CHUNK_SIZE, w->chunk, length, err) < 0 ||
             store_chunk(w, blob.digests[i], length, err) < 0))
            return -1;
    }
    return 0;
}

static int store_description(struct kt_suite_writer *w, const struct kt_capture *capture,
                             struct kt_error *err)
{
    struct kt_extent extent = { w->processes.count - 1, { 0 } };
    KT_EACH (name, capture->names)
        if (kt_table_writer_append(w->tables[0], *name, strlen(*name) + 1, err) < 0)
            return -1;
    for (size_t i = 0; i < KT_SUITE_TABLES; i++) {
        struct kt_any_array rows =
            i ? kt_section_rows(capture, &kt_sections[i - 1]) : (struct kt_any_array){ 0 };
        if (kt_table_writer_append(w->tables[i], rows.items, rows.count, err) < 0)
            return -1;
        extent.ends[i] = kt_table_writer_count(w->tables[i]);
    }
    return kt_table_writer_append(w->cases, &capture->info, 1, err) < 0
               ? -1
               : kt_table_writer_append(w->extents, &extent, 1, err);
}

int kt_suite_writer_add(struct kt_suite_writer *w, const char *process,
                        struct kt_capture_file *source, struct kt_error *err)
{
    const struct kt_capture *capture = kt_capture_file_capture(source);
    if (kt_capture_is_recording(capture))
        return kt_fail(err, "a suite cannot hold the recording '%s'; pack that file by itself",
                       kt_capture_file_path(source));
    if ((!w->processes.count || strcmp(w->processes.items[w->processes.count - 1], process) != 0) &&
        kt_strlist_add(&w->processes, process, NAME_MAX) < 0)
        return kt_no_memory(err);
    for (size_t i = 0; i < kt_capture_blob_count(capture); i++)
        if (store_blob(w, source, kt_capture_blob(capture, i), err) < 0)
            return -1;
    return store_description(w, capture, err);
}

int kt_suite_writer_finish(struct kt_suite_writer *w, int status, struct kt_error *err)
{
    if (status == 0)
        status = close_shared_block(w, err) < 0
                     ? -1
                     : kt_h5_write_strings(w->h5, "processes", &w->processes, err);
    status = kt_table_writer_finish(w->cases, status, err);
    status = kt_table_writer_finish(w->extents, status, err);
    status = kt_table_writer_finish(w->chunks, status, err);
    for (size_t i = 0; i < KT_SUITE_TABLES; i++)
        status = kt_table_writer_finish(w->tables[i], status, err);
    kt_h5_close(w->data);
    status = kt_h5_finish(w->h5, status, err);
    /* Any other error is about reading a source, and already names that file. */
    if (status < 0 && err->exit_code == KT_EXIT_UNAVAILABLE)
        kt_error_prefix(err, "cannot write '%s'", w->output.path);
    status = kt_atomic_file_end(&w->output, status, err);
    kt_strlist_free(&w->processes);
    kt_map_clear(&w->written);
    free(w);
    return status;
}
