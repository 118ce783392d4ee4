#include "common/store/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/format/capture_check.h"
#include "common/store/chunk_file.h"
#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_storage.h"
#include "common/store/h5/h5_table.h"
#include "common/util/files.h"
#include "common/util/parallel.h"

#define OPEN_CHUNK_FILES 64
#define BATCH_CHUNKS 64

struct kt_capture_file {
    char path[PATH_MAX];
    struct kt_capture capture;
    hid_t h5;
    bool packed;
    unsigned char poison;

    struct kt_suite *suite; /* NULL unless the capture is a case of a suite */
    bool owns_suite;

    /* For a packed file. Two datasets stay open, as readers alternate between two phases. */
    struct {
        hid_t id;
        char name[sizeof(((struct kt_blob *)0)->name)];
    } datasets[2];
    size_t newest_dataset;

    /* For a manifest. A chunk file takes the slot given by its number modulo OPEN_CHUNK_FILES. */
    char process_folder[PATH_MAX];
    struct kt_chunk_table chunks;
    struct kt_map by_digest;
    struct open_chunk_file {
        struct kt_chunk_file file;
        uint32_t number;
    } open_files[OPEN_CHUNK_FILES];
};

static int index_chunks(struct kt_capture_file *file, struct kt_error *err)
{
    char captures[PATH_MAX];
    if (kt_folder_of(file->path, captures, err) < 0 ||
        kt_folder_of(captures, file->process_folder, err) < 0)
        return -1;
    return kt_chunk_rows_index(file->chunks.rows.items, file->chunks.rows.count, &file->by_digest,
                               err);
}

static int read_description(struct kt_capture_file *file, struct kt_error *err)
{
    struct kt_capture *capture = &file->capture;
    if ((file->h5 = kt_h5_open(file->path, "capture", err)) < 0 ||
        kt_h5_read_attributes(file->h5, &kt_capture_info_layout, &capture->info, err) < 0 ||
        kt_h5_read_strings(file->h5, "names", &capture->names, err) < 0)
        return -1;
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++)
        if (kt_h5_read_table(file->h5, s->name, s->layout, (char *)capture + s->offset, err) < 0)
            return -1;
    if (kt_capture_check(capture, err) < 0)
        return kt_error_wrap(err, "it is damaged");
    file->packed = H5Lexists(file->h5, "before", H5P_DEFAULT) > 0;
    if (file->packed)
        return 0;
    if (kt_h5_read_table(file->h5, "chunks", &kt_chunk_layout, &file->chunks.rows, err) < 0)
        return -1;
    return index_chunks(file, err);
}

static struct kt_capture_file *new_file(void)
{
    struct kt_capture_file *file = calloc(1, sizeof(*file));
    if (!file)
        return NULL;
    file->h5 = file->datasets[0].id = file->datasets[1].id = H5I_INVALID_HID;
    file->poison = KT_POISON;
    for (size_t i = 0; i < OPEN_CHUNK_FILES; i++)
        file->open_files[i].file.fd = -1;
    return file;
}

bool kt_is_capture_file(const char *path)
{
    return kt_h5_is_of_kind(path, "capture");
}

static int read_tables(struct kt_capture_file *file, const struct kt_parsed_manifest *parsed,
                       struct kt_error *err)
{
    if (!parsed || !parsed->size)
        return read_description(file, err);
    if (kt_manifest_decode(parsed, &file->capture, &file->chunks, err) < 0)
        return -1;
    return index_chunks(file, err);
}

int kt_capture_file_open_parsed(const char *path, const struct kt_parsed_manifest *parsed,
                                struct kt_capture_file **out, struct kt_error *err)
{
    struct kt_capture_file *file = new_file();
    if (!file)
        return kt_no_memory(err);
    if (kt_path(file->path, err, "%s", path) < 0 || read_tables(file, parsed, err) < 0) {
        kt_capture_file_close(file);
        return kt_error_wrap(err, "cannot read '%s'", path);
    }
    *out = file;
    return 0;
}

int kt_capture_file_open(const char *path, struct kt_capture_file **out, struct kt_error *err)
{
    return kt_capture_file_open_parsed(path, NULL, out, err);
}

/* A chunk file that cannot be opened is reported when its bytes are needed. */
static void find_newest_extent(struct kt_capture_file *file)
{
    struct kt_chunk_extent *newest = &file->chunks.newest;
    struct kt_chunk_file opened;
    struct kt_error ignored;
    char path[PATH_MAX];
    KT_EACH (row, file->chunks.rows)
        newest->file = kt_max(newest->file, row->file);
    if (kt_chunk_file_path(path, file->process_folder, newest->file, &ignored) < 0 ||
        kt_chunk_file_open(&opened, path, &ignored) < 0)
        return;
    newest->start = opened.start;
    newest->size = opened.size;
    close(opened.fd);
}

void kt_capture_parse_manifest(const char *path, struct kt_parsed_manifest *parsed)
{
    struct kt_capture_file *file = NULL;
    parsed->size = 0;
    if (kt_capture_file_open(path, &file, &(struct kt_error){ 0 }) == 0 && !file->packed) {
        find_newest_extent(file);
        kt_manifest_encode(&file->capture, &file->chunks, parsed);
    }
    kt_capture_file_close(file);
}

static int read_case(struct kt_capture_file *file, size_t index, struct kt_error *err)
{
    const struct kt_suite_index *all = kt_suite_index(file->suite);
    if (kt_suite_read_case(file->suite, index, &file->capture, err) < 0 ||
        kt_path(file->path, err, "%s:%s:%" PRIu64, kt_suite_path(file->suite),
                all->processes.items[all->extents.items[index].process], file->capture.info.id) < 0)
        return -1;
    return kt_capture_check(&file->capture, err) < 0 ? kt_error_wrap(err, "it is damaged") : 0;
}

int kt_capture_file_open_case(struct kt_suite *suite, size_t index, bool take_suite,
                              struct kt_capture_file **out, struct kt_error *err)
{
    struct kt_capture_file *file = new_file();
    if (!file) {
        kt_suite_close(take_suite ? suite : NULL);
        return kt_no_memory(err);
    }
    file->suite = suite;
    file->owns_suite = take_suite;
    if (read_case(file, index, err) < 0) {
        kt_error_prefix(err, "cannot read '%s'", kt_suite_path(suite));
        kt_capture_file_close(file);
        return -1;
    }
    *out = file;
    return 0;
}

int kt_capture_read_buffers(const char *path, struct kt_capture *capture, struct kt_error *err)
{
    hid_t h5 = kt_h5_open(path, "capture", err);
    int status = h5 < 0 || kt_h5_read_strings(h5, "names", &capture->names, err) < 0
                     ? -1
                     : kt_h5_read_table(h5, "buffers", &kt_buffer_layout, &capture->buffers, err);
    if (status == 0)
        status = kt_h5_read_table(h5, "blobs", &kt_blob_layout, &capture->blobs, err);
    kt_h5_close(h5);
    return status < 0 ? kt_error_wrap(err, "cannot read '%s'", path) : 0;
}

void kt_capture_file_inherit(struct kt_capture_file *file, struct kt_capture_file *earlier)
{
    for (size_t i = 0;
         strcmp(file->process_folder, earlier->process_folder) == 0 && i < OPEN_CHUNK_FILES; i++) {
        struct open_chunk_file own = file->open_files[i];
        file->open_files[i] = earlier->open_files[i];
        earlier->open_files[i] = own;
    }
}

bool kt_capture_file_is_packed(const struct kt_capture_file *file)
{
    return file->packed;
}

struct kt_digest *kt_capture_file_digests(struct kt_capture_file *file)
{
    return file->capture.digests.items;
}

void kt_capture_file_set_poison(struct kt_capture_file *file, unsigned char poison)
{
    file->poison = poison;
}

unsigned char kt_capture_file_poison(const struct kt_capture_file *file)
{
    return file->poison;
}

void kt_capture_file_close(struct kt_capture_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < OPEN_CHUNK_FILES; i++)
        if (file->open_files[i].file.fd >= 0)
            close(file->open_files[i].file.fd);
    kt_h5_close(file->datasets[0].id);
    kt_h5_close(file->datasets[1].id);
    kt_h5_close(file->h5);
    kt_suite_close(file->owns_suite ? file->suite : NULL);
    kt_map_clear(&file->by_digest);
    free(file->chunks.rows.items);
    kt_capture_clear(&file->capture);
    free(file);
}

const struct kt_capture *kt_capture_file_capture(const struct kt_capture_file *file)
{
    return &file->capture;
}

const char *kt_capture_file_path(const struct kt_capture_file *file)
{
    return file->path;
}

static int verify(const struct kt_blob *blob, uint64_t index, const void *data,
                  struct kt_error *err)
{
    if (kt_digest_equal(kt_digest_of(data, kt_chunk_length(blob->size, index)),
                        blob->digests[index]))
        return 0;
    return kt_fail(
        err, "it is damaged: the data of '%s' at offset %" PRIu64 " does not match its digest",
        blob->name, index * KT_CHUNK_SIZE);
}

static hid_t dataset_of(struct kt_capture_file *file, const struct kt_blob *blob,
                        struct kt_error *err)
{
    if (strcmp(file->datasets[file->newest_dataset].name, blob->name) != 0)
        file->newest_dataset ^= 1;
    hid_t *id = &file->datasets[file->newest_dataset].id;
    char *name = file->datasets[file->newest_dataset].name;
    if (strcmp(name, blob->name) == 0)
        return *id;
    uint64_t size = 0;
    kt_h5_close(*id);
    name[0] = '\0';
    *id = kt_h5_open_blob(file->h5, blob->name, &size, err);
    if (*id < 0 || size != blob->size)
        return kt_h5_damaged(blob->name, err);
    memcpy(name, blob->name, sizeof(blob->name));
    return *id;
}

static int read_packed(struct kt_capture_file *file, const struct kt_blob *blob, uint64_t index,
                       void *data, struct kt_error *err)
{
    hid_t dataset = dataset_of(file, blob, err);
    if (dataset < 0)
        return -1;
    if (kt_h5_read_blob_chunk(dataset, blob->size, index, data) < 0)
        return kt_h5_damaged(blob->name, err);
    return verify(blob, index, data, err);
}

static int read_open_file(const struct kt_chunk_file *file, const struct kt_chunk_row *chunk,
                          void *data, uint64_t size, struct kt_error *err)
{
    if (size > chunk->size || chunk->offset > file->size || size > file->size - chunk->offset)
        return kt_fail(err, "it is shorter than the capture expects");
    if (kt_read_at(file->fd, data, size, file->start + chunk->offset) < 0)
        return kt_fail(err, "%s", strerror(errno));
    return 0;
}

static int open_chunk_file(struct kt_capture_file *file, const char *path, uint32_t number,
                           struct kt_error *err)
{
    struct open_chunk_file *slot = &file->open_files[number % OPEN_CHUNK_FILES];
    const struct kt_chunk_extent *known = &file->chunks.newest;
    if (slot->file.fd >= 0 && slot->number != number) {
        close(slot->file.fd);
        slot->file.fd = -1;
    }
    slot->number = number;
    if (slot->file.fd < 0 && known->size && known->file == number)
        slot->file =
            (struct kt_chunk_file){ open(path, O_RDONLY | O_CLOEXEC), known->start, known->size };
    return slot->file.fd < 0 ? kt_chunk_file_open(&slot->file, path, err) : 0;
}

static int read_shared(struct kt_capture_file *file, const struct kt_blob *blob, uint64_t index,
                       void *data, struct kt_error *err)
{
    char path[PATH_MAX];
    struct kt_digest digest = blob->digests[index];
    if (file->suite)
        return kt_suite_read_chunk(file->suite, digest, data, kt_chunk_length(blob->size, index),
                                   err) < 0
                   ? -1
                   : verify(blob, index, data, err);
    const struct kt_chunk_row *chunk = kt_map_get(&file->by_digest, digest.low, digest.high);
    if (!chunk)
        return kt_h5_damaged("chunks", err);
    if (kt_chunk_file_path(path, file->process_folder, chunk->file, err) < 0)
        return -1;
    if (open_chunk_file(file, path, chunk->file, err) < 0 ||
        read_open_file(&file->open_files[chunk->file % OPEN_CHUNK_FILES].file, chunk, data,
                       kt_chunk_length(blob->size, index), err) < 0 ||
        verify(blob, index, data, err) < 0)
        return kt_error_wrap(err, "it needs the chunk file '%s'", path);
    return 0;
}

/* Consecutive chunks of a blob, which several threads read at once. */
struct batch {
    const struct kt_capture_file *file;
    const struct kt_blob *blob;
    uint64_t first;
    char *data;
    bool done[BATCH_CHUNKS];
};

/* Opens those of a batch's files whose slots are free, so that its chunks can be read in parallel.
 */
static void open_ahead(struct kt_capture_file *file, const struct batch *batch, size_t count)
{
    char path[PATH_MAX];
    struct kt_error ignored;
    for (size_t i = 0; i < count; i++) {
        struct kt_digest digest = batch->blob->digests[batch->first + i];
        const struct kt_chunk_row *chunk = kt_map_get(&file->by_digest, digest.low, digest.high);
        if (chunk && file->open_files[chunk->file % OPEN_CHUNK_FILES].file.fd < 0 &&
            (kt_chunk_file_path(path, file->process_folder, chunk->file, &ignored) < 0 ||
             open_chunk_file(file, path, chunk->file, &ignored) < 0))
            return;
    }
}

/* Runs on any thread, so it reads only from chunk files that are open already: opening one calls
 * HDF5 and changes `open_files`. The calling thread reads any chunk that is left undone, and
 * reports the error if there is one. */
static void try_chunk(void *opaque, size_t i)
{
    struct batch *batch = opaque;
    uint64_t index = batch->first + i;
    struct kt_digest digest = batch->blob->digests[index];
    const struct kt_chunk_row *chunk = kt_map_get(&batch->file->by_digest, digest.low, digest.high);
    const struct open_chunk_file *slot =
        chunk ? &batch->file->open_files[chunk->file % OPEN_CHUNK_FILES] : NULL;
    char *place = batch->data + i * KT_CHUNK_SIZE;
    struct kt_error ignored;
    batch->done[i] = slot && slot->file.fd >= 0 && slot->number == chunk->file &&
                     kt_digest_has_bytes(digest) &&
                     read_open_file(&slot->file, chunk, place,
                                    kt_chunk_length(batch->blob->size, index), &ignored) == 0 &&
                     verify(batch->blob, index, place, &ignored) == 0;
}

static int read_chunk(struct kt_capture_file *file, const struct kt_blob *blob, uint64_t index,
                      void *data, struct kt_error *err)
{
    if (kt_digest_has_bytes(blob->digests[index]))
        return (file->packed ? read_packed : read_shared)(file, blob, index, data, err);
    memset(data, kt_digest_is_zero(blob->digests[index]) ? 0 : file->poison,
           kt_chunk_length(blob->size, index));
    return 0;
}

int kt_capture_file_read(struct kt_capture_file *file, const struct kt_blob *blob, uint64_t offset,
                         void *data, uint64_t size, struct kt_error *err)
{
    for (uint64_t at = 0; at < size; at += BATCH_CHUNKS * KT_CHUNK_SIZE) {
        struct batch batch = { .file = file,
                               .blob = blob,
                               .first = (offset + at) / KT_CHUNK_SIZE,
                               .data = (char *)data + at };
        size_t count = kt_min(kt_chunk_count(size - at), BATCH_CHUNKS);
        if (file->chunks.rows.count) {
            open_ahead(file, &batch, count);
            kt_parallel_for(count, try_chunk, &batch);
        }
        for (size_t i = 0; i < count; i++)
            if (!batch.done[i] &&
                read_chunk(file, blob, batch.first + i, batch.data + i * KT_CHUNK_SIZE, err) < 0)
                return kt_error_wrap(err, "cannot read '%s'", file->path);
    }
    return 0;
}

static int verify_blob(struct kt_capture_file *file, struct kt_blob blob, void *chunk,
                       struct kt_progress *progress, struct kt_error *err)
{
    for (uint64_t i = 0; i < kt_chunk_count(blob.size); i++) {
        uint64_t length = kt_chunk_length(blob.size, i);
        if (!kt_digest_has_bytes(blob.digests[i]))
            continue;
        if (kt_capture_file_read(file, &blob, i * KT_CHUNK_SIZE, chunk, length, err) < 0)
            return -1;
        kt_progress_add(progress, length);
    }
    return 0;
}

int kt_capture_file_verify(struct kt_capture_file *file, struct kt_error *err)
{
    const struct kt_capture *capture = &file->capture;
    struct kt_progress progress = kt_progress_begin("checking", kt_capture_packed_size(capture));
    void *chunk = malloc(KT_CHUNK_SIZE);
    int status = chunk ? 0 : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < kt_capture_blob_count(capture); i++)
        status = verify_blob(file, kt_capture_blob(capture, i), chunk, &progress, err);
    kt_progress_end(&progress);
    free(chunk);
    return status;
}

int kt_capture_file_load(struct kt_capture_file *file, const struct kt_blob *blob, void **out,
                         struct kt_error *err)
{
    void *data = malloc(kt_max(blob->size, 1));
    if (!data)
        return kt_no_memory(err);
    if (kt_capture_file_read(file, blob, 0, data, blob->size, err) < 0) {
        free(data);
        return -1;
    }
    *out = data;
    return 0;
}
