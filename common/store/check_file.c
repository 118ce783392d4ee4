#include "common/store/check_file.h"

#include <stdlib.h>

#include "common/store/h5/h5_file.h"
#include "common/store/h5/h5_table.h"
#include "common/util/files.h"

#define KIND "check"

static int write_tables(hid_t file, const struct kt_check_result *r, struct kt_error *err)
{
    if (kt_h5_write_attributes(file, &kt_check_summary_layout, &r->summary, err) < 0 ||
        kt_h5_write_table(file, "findings", &kt_check_finding_layout, r->findings.items,
                          r->findings.count, err) < 0 ||
        kt_h5_write_table(file, "sides", &kt_check_side_layout, r->sides.items, r->sides.count,
                          err) < 0)
        return -1;
    return kt_h5_write_strings(file, "unchecked", &r->unchecked, err);
}

int kt_check_file_write(const char *path, const struct kt_check_result *result,
                        struct kt_error *err)
{
    struct kt_atomic_file output;
    if (kt_atomic_file_begin(&output, path, err) < 0)
        return -1;
    hid_t file = kt_h5_create(output.temporary, KIND, KT_RECORDING_VERSION, err);
    int status = kt_h5_finish(file, file < 0 ? -1 : write_tables(file, result, err), err);
    return kt_atomic_file_end(&output, status, err);
}

static int read_tables(hid_t file, struct kt_check_result *r, struct kt_error *err)
{
    if (kt_h5_read_attributes(file, &kt_check_summary_layout, &r->summary, err) < 0 ||
        kt_h5_read_table(file, "findings", &kt_check_finding_layout, &r->findings, err) < 0 ||
        kt_h5_read_table(file, "sides", &kt_check_side_layout, &r->sides, err) < 0 ||
        kt_h5_read_strings(file, "unchecked", &r->unchecked, err) < 0)
        return -1;
    KT_EACH (finding, r->findings)
        if (finding->side_count < 1 || finding->side_count > 2 ||
            (uint64_t)finding->first_side + finding->side_count > r->sides.count)
            return kt_h5_damaged("findings", err);
    return 0;
}

int kt_check_file_read(const char *path, struct kt_check_result *result, struct kt_error *err)
{
    hid_t file = kt_h5_open(path, KIND, err);
    int status = file < 0 ? -1 : read_tables(file, result, err);
    kt_h5_close(file);
    return status < 0 ? kt_error_wrap(err, "'%s'", path) : 0;
}

void kt_check_result_clear(struct kt_check_result *result)
{
    free(result->findings.items);
    free(result->sides.items);
    kt_strlist_free(&result->unchecked);
    *result = (struct kt_check_result){ 0 };
}
