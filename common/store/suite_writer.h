/* Writes a suite, case by case. A chunk that several cases share is stored only once. */
#ifndef KT_SUITE_WRITER_H
#define KT_SUITE_WRITER_H

#include "common/store/capture_file.h"

struct kt_suite_writer;

int kt_suite_writer_new(const char *path, struct kt_suite_writer **out, struct kt_error *err);
int kt_suite_writer_add(struct kt_suite_writer *writer, const char *process,
                        struct kt_capture_file *source, struct kt_error *err);
/* Publishes the file if `status` is 0, and frees the writer. Returns the final status. */
int kt_suite_writer_finish(struct kt_suite_writer *writer, int status, struct kt_error *err);

#endif
