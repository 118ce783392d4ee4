/* A process's fingerprints: a row for each launch that --digest watched. */
#ifndef KT_FINGERPRINT_FILE_H
#define KT_FINGERPRINT_FILE_H

#include "common/format/run_layout.h"
#include "common/store/table_writer.h"
#include "common/util/files.h"

struct kt_fingerprint_writer {
    struct kt_atomic_file draft;
    hid_t file;
    struct kt_table_writer *table;
};

/* Call kt_fingerprint_writer_finish() even if this fails. */
int kt_fingerprint_writer_begin(struct kt_fingerprint_writer *writer, const char *process_folder,
                                struct kt_error *err);
int kt_fingerprint_writer_add(struct kt_fingerprint_writer *writer,
                              const struct kt_fingerprint *row, struct kt_error *err);
/* Gives the file its name, or with a `status` of -1 removes it. */
int kt_fingerprint_writer_finish(struct kt_fingerprint_writer *writer, int status,
                                 struct kt_error *err);

struct kt_fingerprint_reader {
    hid_t file, dataset, type;
    uint64_t count;
};

/* Returns 1, 0 if the process has no such file, or -1. Close the reader in each case. */
int kt_fingerprint_reader_open(struct kt_fingerprint_reader *reader, const char *process_folder,
                               struct kt_error *err);
/* Fills `rows` with at most `room`, from `first` on. False if they are damaged. */
bool kt_fingerprint_reader_read(const struct kt_fingerprint_reader *reader, uint64_t first,
                                struct kt_fingerprint *rows, size_t room);
void kt_fingerprint_reader_close(struct kt_fingerprint_reader *reader);

#endif
