/* Writes a capture file, as a manifest or in packed form. Each file is written under a temporary
 * name and then renamed, so a reader never sees half of one. */
#ifndef KT_CAPTURE_WRITER_H
#define KT_CAPTURE_WRITER_H

#include "common/store/capture_file.h"
#include "common/util/progress.h"

/* `chunks` says where in the run's chunk files each of the capture's digests has its bytes. */
int kt_capture_write_manifest(const char *path, const struct kt_capture *capture,
                              const struct kt_chunk_row *chunks, size_t chunk_count,
                              struct kt_error *err);
/* Copies the source with all its bytes into one file. `path` may be the source's own path, and
 * `progress` may be NULL. */
int kt_capture_write_packed(const char *path, struct kt_capture_file *source, bool deflate,
                            struct kt_progress *progress, struct kt_error *err);

/* Gives one chunk of a blob. */
struct kt_chunk_source {
    int (*read)(void *context, const struct kt_blob *blob, uint64_t index, void *data,
                struct kt_error *err);
    void *context;
};
/* Does the same for a capture that is in no file yet. */
int kt_capture_write_from(const char *path, const struct kt_capture *capture,
                          struct kt_chunk_source source, bool deflate, struct kt_progress *progress,
                          struct kt_error *err);

#endif
