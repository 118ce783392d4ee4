/* Writes and reads check.h5. */
#ifndef KT_CHECK_FILE_H
#define KT_CHECK_FILE_H

#include "common/format/check.h"
#include "common/util/error.h"

int kt_check_file_write(const char *path, const struct kt_check_result *result,
                        struct kt_error *err);
/* Fills an empty result. End that with kt_check_result_clear(), also after a failure. */
int kt_check_file_read(const char *path, struct kt_check_result *result, struct kt_error *err);
void kt_check_result_clear(struct kt_check_result *result);

#endif
