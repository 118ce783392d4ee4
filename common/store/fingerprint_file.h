/* Writes and reads fingerprints.h5, which has a row for each launch that --digest watched, and
 * rows for those launches' regions. */
#ifndef KT_FINGERPRINT_FILE_H
#define KT_FINGERPRINT_FILE_H

#include "common/format/region.h"
#include "common/format/schema.h"
#include "common/util/error.h"

/* The regions of one launch, in order of address. There are at most KT_REGION_LIMIT. */
struct kt_regions {
    struct kt_region_row *items;
    size_t count, capacity;
};

struct kt_fingerprint_writer;

/* Begins the file under a temporary name. A failure leaves no file behind. */
int kt_fingerprint_writer_new(const char *process_folder, struct kt_fingerprint_writer **out,
                              struct kt_error *err);
int kt_fingerprint_writer_add(struct kt_fingerprint_writer *writer,
                              const struct kt_fingerprint *row, const struct kt_region_row *regions,
                              size_t region_count, struct kt_error *err);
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
/* `file` is not NULL. */
enum kt_fingerprint_kind kt_fingerprint_file_kind(const struct kt_fingerprint_file *file);
/* Copies row `index`, which must be less than the count. It replaces `regions` with
 * the launch's. Rows must be read in order, with none left out. */
int kt_fingerprint_file_read(struct kt_fingerprint_file *file, uint64_t index,
                             struct kt_fingerprint *row, struct kt_regions *regions,
                             struct kt_error *err);

#endif
