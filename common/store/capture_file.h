/* Captures on disk, in two forms: a manifest, whose bytes are in its run's chunk files, and the
 * packed form, which holds whole datasets. Readers need not know which they have. */
#ifndef KT_CAPTURE_FILE_H
#define KT_CAPTURE_FILE_H

#include "common/capture.h"
#include "common/progress.h"

struct kt_capture_file;

/* On success the caller owns *out and ends it with kt_capture_file_close(). One thread at a time.
 */
int kt_capture_file_open(const char *path, struct kt_capture_file **out, struct kt_error *err);
void kt_capture_file_close(struct kt_capture_file *file); /* NULL is accepted */
const struct kt_capture *kt_capture_file_capture(const struct kt_capture_file *file);
const char *kt_capture_file_path(const struct kt_capture_file *file);

/* Reads whole chunks of a blob, and checks each against its digest. `offset` is the start of a
 * chunk, and `offset + size` the end of one. */
int kt_capture_file_read(struct kt_capture_file *file, const struct kt_blob *blob, uint64_t offset,
                         void *data, uint64_t size, struct kt_error *err);
/* Reads all of the capture's bytes, and so checks them. */
int kt_capture_file_verify(struct kt_capture_file *file, struct kt_error *err);
/* The caller frees *out. */
int kt_capture_file_load(struct kt_capture_file *file, const struct kt_blob *blob, void **out,
                         struct kt_error *err);

int kt_capture_write_manifest(const char *path, const struct kt_capture *capture,
                              const struct kt_chunk_row *chunks, size_t chunk_count,
                              struct kt_error *err);
/* `path` may be the source's own. */
int kt_capture_write_packed(const char *path, struct kt_capture_file *source, bool deflate,
                            struct kt_progress *progress, struct kt_error *err);

#endif
