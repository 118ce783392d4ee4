/* Reads a capture from disk. It may be a manifest, whose bytes are in its run's chunk files; a
 * packed file, which holds whole datasets; or a case of a suite. Callers need not know which.
 * One thread at a time may use an open capture. */
#ifndef KT_CAPTURE_FILE_H
#define KT_CAPTURE_FILE_H

#include "common/format/capture.h"
#include "common/store/parsed_manifest.h"
#include "common/store/suite_file.h"
#include "common/util/progress.h"

struct kt_capture_file;

bool kt_is_capture_file(const char *path);
/* On success the caller owns *out and ends it with kt_capture_file_close(). */
int kt_capture_file_open(const char *path, struct kt_capture_file **out, struct kt_error *err);
/* Reads and checks a manifest for another process. A capture that is packed, large or unreadable
 * gets the size 0. */
void kt_capture_parse_manifest(const char *path, struct kt_parsed_manifest *parsed);
/* Like kt_capture_file_open(), but takes the tables from `parsed` if that has any. */
int kt_capture_file_open_parsed(const char *path, const struct kt_parsed_manifest *parsed,
                                struct kt_capture_file **out, struct kt_error *err);
/* Opens one case of a suite. With `take_suite`, the suite is closed together with the capture, or
 * at once on failure; without it, the suite must outlive the capture. */
int kt_capture_file_open_case(struct kt_suite *suite, size_t index, bool take_suite,
                              struct kt_capture_file **out, struct kt_error *err);
void kt_capture_file_close(struct kt_capture_file *file); /* NULL is accepted */
const struct kt_capture *kt_capture_file_capture(const struct kt_capture_file *file);
const char *kt_capture_file_path(const struct kt_capture_file *file);

/* Whether its bytes are its own, and not in files that other captures share. */
bool kt_capture_file_is_packed(const struct kt_capture_file *file);
/* Takes over the chunk files that another capture of the same process has open, which saves
 * opening and checking them again. */
void kt_capture_file_inherit(struct kt_capture_file *file, struct kt_capture_file *earlier);
/* Reads only a capture's names, buffers and blobs, without checking them, for going through many
 * captures quickly. The caller clears the capture, also after a failure. */
int kt_capture_read_buffers(const char *path, struct kt_capture *capture, struct kt_error *err);

/* These serve `pack --shrink`. It may set any digest to KT_DROPPED, and every byte of such a chunk
 * then reads as the poison value. */
struct kt_digest *kt_capture_file_digests(struct kt_capture_file *file);
void kt_capture_file_set_poison(struct kt_capture_file *file, unsigned char poison);
unsigned char kt_capture_file_poison(const struct kt_capture_file *file);

/* Reads whole chunks of a blob, and checks each against its digest. `offset` is the start of a
 * chunk, and `offset + size` the end of one. */
int kt_capture_file_read(struct kt_capture_file *file, const struct kt_blob *blob, uint64_t offset,
                         void *data, uint64_t size, struct kt_error *err);
/* Reads all of the capture's bytes, and so checks them. */
int kt_capture_file_verify(struct kt_capture_file *file, struct kt_error *err);
/* Reads a whole blob into new memory. The caller frees *out. */
int kt_capture_file_load(struct kt_capture_file *file, const struct kt_blob *blob, void **out,
                         struct kt_error *err);

#endif
