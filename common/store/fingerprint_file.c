#include "common/store/fingerprint_file.h"

#include <stdlib.h>

#include "common/format/run_layout.h"
#include "common/store/h5/h5_file.h"
#include "common/store/h5/table_reader.h"
#include "common/store/h5/table_writer.h"
#include "common/util/files.h"

#define NAME "fingerprints" /* both the file's kind and the name of its main table */
#define REGIONS "regions"
#define KIND_ATTRIBUTE "sums" /* only files with regions have it */
#define BLOCK_ROWS 8192
#define REGION_BLOCK_ROWS 2048

struct kt_fingerprint_writer {
    struct kt_atomic_file output;
    hid_t h5;
    struct kt_table_writer *table, *regions;
};

struct kt_fingerprint_file {
    char path[PATH_MAX];
    hid_t h5;
    struct kt_table_reader *table;
    struct kt_table_reader *regions; /* NULL in a file of the old kind */
    uint64_t next_region;
};

int kt_fingerprint_writer_new(const char *process_folder, struct kt_fingerprint_writer **out,
                              struct kt_error *err)
{
    char path[PATH_MAX];
    if (kt_path(path, err, "%s/" KT_FINGERPRINTS_FILE, process_folder) < 0)
        return -1;
    struct kt_fingerprint_writer *w = malloc(sizeof(*w));
    if (!w)
        return kt_no_memory(err);
    *w = (struct kt_fingerprint_writer){ .h5 = H5I_INVALID_HID };
    if (kt_atomic_file_begin(&w->output, path, err) < 0 ||
        (w->h5 = kt_h5_create(w->output.temporary, NAME, KT_FINGERPRINTS_VERSION, err)) < 0 ||
        kt_table_writer_new(w->h5, NAME, &kt_fingerprint_layout, BLOCK_ROWS, 1, &w->table, err) <
            0 ||
        kt_table_writer_new(w->h5, REGIONS, &kt_region_layout, REGION_BLOCK_ROWS, 1, &w->regions,
                            err) < 0 ||
        kt_h5_write_text_attribute(w->h5, KIND_ATTRIBUTE, REGIONS, err) < 0)
        return kt_fingerprint_writer_finish(w, -1, err);
    *out = w;
    return 0;
}

int kt_fingerprint_writer_add(struct kt_fingerprint_writer *w, const struct kt_fingerprint *row,
                              const struct kt_region_row *regions, size_t region_count,
                              struct kt_error *err)
{
    if (kt_table_writer_append(w->regions, regions, region_count, err) < 0)
        return -1;
    return kt_table_writer_append(w->table, row, 1, err);
}

int kt_fingerprint_writer_finish(struct kt_fingerprint_writer *w, int status, struct kt_error *err)
{
    if (!w)
        return status;
    status = kt_table_writer_finish(w->table, status, err);
    status = kt_table_writer_finish(w->regions, status, err);
    status = kt_h5_finish(w->h5, status, err);
    status = kt_atomic_file_end(&w->output, status, err);
    free(w);
    return status;
}

static int open_tables(struct kt_fingerprint_file *file, struct kt_error *err)
{
    if ((file->h5 = kt_h5_open(file->path, NAME, err)) < 0 ||
        kt_table_reader_open(file->h5, NAME, &kt_fingerprint_layout, 1, &file->table, err) < 0)
        return -1;
    if (H5Aexists(file->h5, KIND_ATTRIBUTE) <= 0)
        return 0;
    return kt_table_reader_open(file->h5, REGIONS, &kt_region_layout, 1, &file->regions, err);
}

int kt_fingerprint_file_open(const char *process_folder, struct kt_fingerprint_file **out,
                             struct kt_error *err)
{
    char path[PATH_MAX];
    *out = NULL;
    if (kt_path(path, err, "%s/" KT_FINGERPRINTS_FILE, process_folder) < 0)
        return -1;
    if (!kt_is_file(path))
        return 0;
    struct kt_fingerprint_file *file = calloc(1, sizeof(*file));
    if (!file)
        return kt_no_memory(err);
    memcpy(file->path, path, strlen(path) + 1);
    if (open_tables(file, err) < 0) {
        kt_fingerprint_file_close(file);
        return kt_error_wrap(err, "cannot read '%s'", path);
    }
    *out = file;
    return 0;
}

void kt_fingerprint_file_close(struct kt_fingerprint_file *file)
{
    if (!file)
        return;
    kt_table_reader_close(file->table);
    kt_table_reader_close(file->regions);
    kt_h5_close(file->h5);
    free(file);
}

uint64_t kt_fingerprint_file_count(const struct kt_fingerprint_file *file)
{
    return file ? kt_table_reader_count(file->table) : 0;
}

enum kt_fingerprint_kind kt_fingerprint_file_kind(const struct kt_fingerprint_file *file)
{
    return file->regions ? KT_FINGERPRINTS_REGIONS : KT_FINGERPRINTS_WHOLE;
}

static int read_regions(struct kt_fingerprint_file *file, uint64_t launch,
                        struct kt_regions *regions, struct kt_error *err)
{
    uint64_t count = file->regions ? kt_table_reader_count(file->regions) : 0;
    regions->count = 0;
    for (; file->next_region < count; file->next_region++) {
        const struct kt_region_row *stored =
            kt_table_reader_rows(file->regions, file->next_region, NULL);
        if (stored && stored->launch != launch)
            break;
        if (!stored || regions->count == KT_REGION_LIMIT)
            return kt_h5_damaged(REGIONS, err);
        struct kt_region_row *copy = KT_PUSH(*regions);
        if (!copy)
            return kt_no_memory(err);
        *copy = *stored;
    }
    return 0;
}

static int read_launch(struct kt_fingerprint_file *file, uint64_t index, struct kt_fingerprint *row,
                       struct kt_regions *regions, struct kt_error *err)
{
    const struct kt_fingerprint *stored = kt_table_reader_rows(file->table, index, NULL);
    if (!stored)
        return kt_h5_damaged(NAME, err);
    *row = *stored;
    if (read_regions(file, row->id, regions, err) < 0)
        return -1;
    /* A launch whose regions are missing would agree with any other. */
    if (row->known == KT_READING_REGIONS && !regions->count)
        return kt_h5_damaged(REGIONS, err);
    return 0;
}

int kt_fingerprint_file_read(struct kt_fingerprint_file *file, uint64_t index,
                             struct kt_fingerprint *row, struct kt_regions *regions,
                             struct kt_error *err)
{
    if (read_launch(file, index, row, regions, err) < 0)
        return kt_error_wrap(err, "cannot read '%s'", file->path);
    return 0;
}
