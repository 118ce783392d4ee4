#include "common/store/fingerprint_file.h"

#include "common/store/h5_file.h"
#include "common/store/h5_table.h"

#define NAME "fingerprints" /* of the file's kind, and of its one table */
#define BLOCK_ROWS 8192

int kt_fingerprint_writer_begin(struct kt_fingerprint_writer *w, const char *process_folder,
                                struct kt_error *err)
{
    char path[PATH_MAX];
    *w = (struct kt_fingerprint_writer){ .file = H5I_INVALID_HID };
    if (kt_path(path, err, "%s/" KT_FINGERPRINTS_FILE, process_folder) < 0 ||
        kt_atomic_file_begin(&w->draft, path, err) < 0 ||
        (w->file = kt_h5_create(w->draft.temporary, NAME, KT_FINGERPRINTS_VERSION, err)) < 0)
        return -1;
    return kt_table_writer_new(w->file, NAME, &kt_fingerprint_layout, BLOCK_ROWS, 1, &w->table,
                               err);
}

int kt_fingerprint_writer_add(struct kt_fingerprint_writer *w, const struct kt_fingerprint *row,
                              struct kt_error *err)
{
    return kt_table_writer_append(w->table, row, 1, err);
}

int kt_fingerprint_writer_finish(struct kt_fingerprint_writer *w, int status, struct kt_error *err)
{
    status = kt_table_writer_finish(w->table, status, err);
    return kt_atomic_file_end(&w->draft, kt_h5_finish(w->file, status, err), err);
}

int kt_fingerprint_reader_open(struct kt_fingerprint_reader *r, const char *process_folder,
                               struct kt_error *err)
{
    char path[PATH_MAX];
    *r = (struct kt_fingerprint_reader){ H5I_INVALID_HID, H5I_INVALID_HID,
                                         kt_h5_type(&kt_fingerprint_layout), 0 };
    if (kt_path(path, err, "%s/" KT_FINGERPRINTS_FILE, process_folder) < 0)
        return -1;
    if (!kt_is_file(path))
        return 0;
    if ((r->file = kt_h5_open(path, NAME, err)) < 0 ||
        (r->dataset = kt_h5_open_table(r->file, NAME, &kt_fingerprint_layout, 0, &r->count, err)) <
            0)
        return kt_error_wrap(err, "cannot read '%s'", path);
    return 1;
}

bool kt_fingerprint_reader_read(const struct kt_fingerprint_reader *r, uint64_t first,
                                struct kt_fingerprint *rows, size_t room)
{
    return first >= r->count ||
           kt_h5_read_rows(r->dataset, r->type, first, kt_min(room, r->count - first), rows) >= 0;
}

void kt_fingerprint_reader_close(struct kt_fingerprint_reader *r)
{
    kt_h5_close(r->type);
    kt_h5_close(r->dataset);
    kt_h5_close(r->file);
}
