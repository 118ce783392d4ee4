/* Reads a suite: many captures, called cases, in one deflated file that holds each chunk once. The
 * suite has one table for each table of a capture, with the rows of all cases one after another. */
#ifndef KT_SUITE_FILE_H
#define KT_SUITE_FILE_H

#include "common/format/capture.h"

#define KT_SUITE_VERSION 2

/* A case's process, and where its rows end in each table: first `names`, then kt_sections. */
#define KT_SUITE_TABLES 15
struct kt_extent {
    uint64_t process, ends[KT_SUITE_TABLES];
};
const struct kt_layout *kt_extent_layout(void);
/* The name and the layout of one of those tables. */
struct kt_section kt_suite_table(size_t index);

struct kt_suite;

struct kt_suite_index {
    struct kt_strlist processes;
    KT_ARRAY(struct kt_extent) extents; /* one a case; those of a process are consecutive */
};

bool kt_is_suite(const char *path);
int kt_suite_open(const char *path, struct kt_suite **out, struct kt_error *err);
void kt_suite_close(struct kt_suite *suite); /* NULL is accepted */
const char *kt_suite_path(const struct kt_suite *suite);
const struct kt_suite_index *kt_suite_index(const struct kt_suite *suite);
int kt_suite_read_info(struct kt_suite *suite, size_t index, struct kt_capture_info *info,
                       struct kt_error *err);
/* Reads a case's description, which the caller must still pass to kt_capture_check(). */
int kt_suite_read_case(struct kt_suite *suite, size_t index, struct kt_capture *capture,
                       struct kt_error *err);
/* Reads the first `size` bytes of a chunk. The caller checks them against the digest. */
int kt_suite_read_chunk(struct kt_suite *suite, struct kt_digest digest, void *data, uint64_t size,
                        struct kt_error *err);
#endif
