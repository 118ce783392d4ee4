/* Writes and reads fingerprints.h5, which has a row for each launch that --digest watched. */
#ifndef KT_FINGERPRINT_FILE_H
#define KT_FINGERPRINT_FILE_H

#include "common/format/schema.h"
#include "common/util/error.h"

struct kt_fingerprint_writer;

/* Begins the file under a temporary name. A failure leaves no file behind. */
int kt_fingerprint_writer_new(const char *process_folder, struct kt_fingerprint_writer **out,
                              struct kt_error *err);
int kt_fingerprint_writer_add(struct kt_fingerprint_writer *writer,
                              const struct kt_fingerprint *row, struct kt_error *err);
/* If `status` is 0, gives the file its name; otherwise removes the file. Frees the writer, which
 * may be NULL, and returns the final status. */
int kt_fingerprint_writer_finish(struct kt_fingerprint_writer *writer, int status,
                                 struct kt_error *err);

struct kt_fingerprint_file;

/* Sets *out to NULL, and succeeds, if the process has no such file. The functions below take NULL
 * for a file with no rows. */
int kt_fingerprint_file_open(const char *process_folder, struct kt_fingerprint_file **out,
                             struct kt_error *err);
void kt_fingerprint_file_close(struct kt_fingerprint_file *file);
uint64_t kt_fingerprint_file_count(const struct kt_fingerprint_file *file);
/* Copies row `index`, which must be less than the count. Reading rows in order is cheapest. */
int kt_fingerprint_file_read(struct kt_fingerprint_file *file, uint64_t index,
                             struct kt_fingerprint *row, struct kt_error *err);

#endif
