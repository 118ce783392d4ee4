#include "common/store/capture_writer.h"

#include <stdlib.h>
#include <string.h>

#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_storage.h"
#include "common/store/h5/h5_table.h"
#include "common/util/files.h"

static int write_description(hid_t file, const struct kt_capture *capture, struct kt_error *err)
{
    if (kt_h5_write_text_attribute(file, "kernel", kt_capture_kernel(capture), err) < 0 ||
        kt_h5_write_attributes(file, &kt_capture_info_layout, &capture->info, err) < 0 ||
        kt_h5_write_strings(file, "names", &capture->names, err) < 0)
        return -1;
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++) {
        struct kt_any_array rows = kt_section_rows(capture, s);
        if (kt_h5_write_table(file, s->name, s->layout, rows.items, rows.count, err) < 0)
            return -1;
    }
    return 0;
}

static uint32_t version_for(const struct kt_capture *capture)
{
    if (kt_capture_is_recording(capture))
        return KT_RECORDING_VERSION;
    return kt_capture_dropped_size(capture) ? KT_SHRUNK_VERSION : KT_FIRST_VERSION;
}

/* Writes the description, then whatever `write_bytes` adds, and publishes the file. */
static int write_capture(const char *path, const struct kt_capture *capture,
                         int (*write_bytes)(hid_t, void *, struct kt_error *), void *opaque,
                         struct kt_error *err)
{
    struct kt_atomic_file output;
    if (kt_atomic_file_begin(&output, path, err) < 0)
        return -1;
    hid_t file = kt_h5_create(output.temporary, "capture", version_for(capture), err);
    int status =
        file < 0 || write_description(file, capture, err) < 0 ? -1 : write_bytes(file, opaque, err);
    status = kt_h5_finish(file, status, err);
    /* Any other error is about reading the source, and already names that file. */
    if (status < 0 && err->exit_code == KT_EXIT_UNAVAILABLE)
        kt_error_prefix(err, "cannot write '%s'", path);
    return kt_atomic_file_end(&output, status, err);
}

struct chunk_table {
    const struct kt_chunk_row *rows;
    size_t count;
};

static int write_chunk_table(hid_t file, void *opaque, struct kt_error *err)
{
    const struct chunk_table *table = opaque;
    return kt_h5_write_table(file, "chunks", &kt_chunk_layout, table->rows, table->count, err);
}

int kt_capture_write_manifest(const char *path, const struct kt_capture *capture,
                              const struct kt_chunk_row *chunks, size_t chunk_count,
                              struct kt_error *err)
{
    struct chunk_table table = { chunks, chunk_count };
    return write_capture(path, capture, write_chunk_table, &table, err);
}

struct packer {
    const struct kt_capture *capture;
    struct kt_chunk_source source;
    struct kt_progress *progress;
    bool deflate;
    unsigned char chunk[KT_CHUNK_SIZE];
};

/* A chunk that is never written reads as the dataset's fill value. That is normally zero, so chunks
 * of zeros are skipped. In a shrunk buffer it is the poison, and dropped chunks are skipped. */
static int write_blob(struct packer *packer, hid_t file, struct kt_blob blob, struct kt_error *err)
{
    if (!blob.digests)
        return 0;
    bool shrunk = kt_blob_dropped_size(blob);
    size_t chunk_size = kt_min(blob.size, KT_CHUNK_SIZE);
    hid_t dataset =
        kt_h5_create_blob(file, blob.name, blob.size, packer->deflate, shrunk ? KT_POISON : 0, err);
    int status = dataset < 0 ? -1 : 0;
    for (uint64_t i = 0; status == 0 && i < kt_chunk_count(blob.size); i++) {
        uint64_t length = kt_chunk_length(blob.size, i);
        if (shrunk ? kt_digest_is_dropped(blob.digests[i]) : kt_digest_is_zero(blob.digests[i]))
            continue;
        memset(packer->chunk + length, 0, chunk_size - length);
        status = packer->source.read(packer->source.context, &blob, i, packer->chunk, err) < 0
                     ? -1
                     : kt_h5_write_blob_chunk(dataset, i * KT_CHUNK_SIZE, packer->chunk, chunk_size,
                                              packer->deflate, err);
        kt_progress_add(packer->progress, length);
    }
    kt_h5_close(dataset);
    return status;
}

static int make_group(hid_t file, const char *name, struct kt_error *err)
{
    hid_t group = H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    kt_h5_close(group);
    return group < 0 ? kt_h5_write_failed(err) : 0;
}

static int write_blobs(hid_t file, void *opaque, struct kt_error *err)
{
    struct packer *packer = opaque;
    const struct kt_capture *capture = packer->capture;
    if (make_group(file, "before", err) < 0 || make_group(file, "after", err) < 0 ||
        write_blob(packer, file, kt_capture_cubin(capture), err) < 0)
        return -1;
    for (size_t i = 0; i < capture->buffers.count; i++) {
        struct kt_blob before = kt_capture_memory(capture, i, KT_BEFORE);
        struct kt_blob after = kt_capture_memory(capture, i, KT_AFTER);
        if (write_blob(packer, file, before, err) < 0)
            return -1;
        if (after.digests != before.digests) {
            if (write_blob(packer, file, after, err) < 0)
                return -1;
        } else if (H5Lcreate_hard(file, before.name, file, after.name, H5P_DEFAULT, H5P_DEFAULT) <
                   0) {
            return kt_h5_write_failed(err);
        }
    }
    if (capture->blobs.count && make_group(file, "blob", err) < 0)
        return -1;
    for (size_t i = 0; i < capture->blobs.count; i++)
        if (write_blob(packer, file, kt_capture_listed_blob(capture, i), err) < 0)
            return -1;
    return 0;
}

int kt_capture_write_from(const char *path, const struct kt_capture *capture,
                          struct kt_chunk_source source, bool deflate, struct kt_progress *progress,
                          struct kt_error *err)
{
    struct packer *packer = malloc(sizeof(*packer));
    if (!packer)
        return kt_no_memory(err);
    packer->capture = capture;
    packer->source = source;
    packer->progress = progress;
    packer->deflate = deflate;
    int status = write_capture(path, capture, write_blobs, packer, err);
    free(packer);
    return status;
}

static int read_from_file(void *file, const struct kt_blob *blob, uint64_t index, void *data,
                          struct kt_error *err)
{
    return kt_capture_file_read(file, blob, index * KT_CHUNK_SIZE, data,
                                kt_chunk_length(blob->size, index), err);
}

int kt_capture_write_packed(const char *path, struct kt_capture_file *source, bool deflate,
                            struct kt_progress *progress, struct kt_error *err)
{
    return kt_capture_write_from(path, kt_capture_file_capture(source),
                                 (struct kt_chunk_source){ read_from_file, source }, deflate,
                                 progress, err);
}
