#include "common/store/fingerprint_file.h"

#include <stdlib.h>

#include "common/format/run_layout.h"
#include "common/store/h5_file.h"
#include "common/store/table_reader.h"
#include "common/store/table_writer.h"
#include "common/util/files.h"

#define NAME "fingerprints" /* both the file's kind and the name of its one table */
#define BLOCK_ROWS 8192

struct kt_fingerprint_writer {
    struct kt_atomic_file output;
    hid_t h5;
    struct kt_table_writer *table;
};

struct kt_fingerprint_file {
    char path[PATH_MAX];
    hid_t h5;
    struct kt_table_reader *table;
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
        kt_table_writer_new(w->h5, NAME, &kt_fingerprint_layout, BLOCK_ROWS, 1, &w->table, err) < 0)
        return kt_fingerprint_writer_finish(w, -1, err);
    *out = w;
    return 0;
}

int kt_fingerprint_writer_add(struct kt_fingerprint_writer *w, const struct kt_fingerprint *row,
                              struct kt_error *err)
{
    return kt_table_writer_append(w->table, row, 1, err);
}

int kt_fingerprint_writer_finish(struct kt_fingerprint_writer *w, int status, struct kt_error *err)
{
    if (!w)
        return status;
    status = kt_table_writer_finish(w->table, status, err);
    status = kt_h5_finish(w->h5, status, err);
    status = kt_atomic_file_end(&w->output, status, err);
    free(w);
    return status;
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
    if ((file->h5 = kt_h5_open(path, NAME, err)) < 0 ||
        kt_table_reader_open(file->h5, NAME, &kt_fingerprint_layout, 1, &file->table, err) < 0) {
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
    kt_h5_close(file->h5);
    free(file);
}

uint64_t kt_fingerprint_file_count(const struct kt_fingerprint_file *file)
{
    return file ? kt_table_reader_count(file->table) : 0;
}

int kt_fingerprint_file_read(struct kt_fingerprint_file *file, uint64_t index,
                             struct kt_fingerprint *row, struct kt_error *err)
{
    const struct kt_fingerprint *stored = kt_table_reader_rows(file->table, index, NULL);
    if (!stored) {
        kt_h5_damaged(NAME, err);
        return kt_error_wrap(err, "cannot read '%s'", file->path);
    }
    *row = *stored;
    return 0;
}
