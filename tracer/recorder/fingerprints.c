#include "tracer/recorder/fingerprints.h"

#include "common/store/layout.h"
#include "common/store/table_writer.h"
#include "tracer/recorder/recorder.h"

#define BLOCK_ROWS 8192

static struct kt_draft draft;
static hid_t file = H5I_INVALID_HID;
static struct kt_table_writer *table;
static struct kt_error err;
static bool begun;
static int status;

static int begin(void)
{
    char path[PATH_MAX];
    if (kt_path(path, &err, "%s/" KT_FINGERPRINTS_FILE, kt_recorder.folder) < 0 ||
        kt_draft_begin(&draft, path, &err) < 0 ||
        (file = kt_h5_create(draft.temporary, "fingerprints", KT_FINGERPRINTS_VERSION, &err)) < 0)
        return -1;
    return kt_table_writer_new(file, "fingerprints", &kt_fingerprint_layout, BLOCK_ROWS, 1, &table,
                               &err);
}

void kt_fingerprints_add(const struct kt_fingerprint *row)
{
    if (!begun)
        status = begin();
    begun = true;
    if (status == 0)
        status = kt_table_writer_append(table, row, 1, &err);
}

void kt_fingerprints_finish(void)
{
    if (begun &&
        kt_draft_end(&draft, kt_h5_finish(file, kt_table_writer_finish(table, status, &err), &err),
                     &err) < 0)
        kt_recorder_warn("the fingerprints could not be saved: %s", err.message);
}
