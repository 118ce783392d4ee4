/* Writes a capture again with only the bytes that its launch uses. */
#ifndef KT_MASKED_CAPTURE_H
#define KT_MASKED_CAPTURE_H

#include "common/store/capture_file.h"
#include "replay/access/usage.h"

/* Before the launch it keeps what is read, and after it also what is written. Every other byte is
 * poison. Variables and arrays stay whole. */
int kt_masked_capture_write(struct kt_capture_file *file, const struct kt_usage *usage,
                            const char *path, struct kt_error *err);

#endif
