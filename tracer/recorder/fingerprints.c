#include "tracer/recorder/fingerprints.h"

#include "common/store/fingerprint_file.h"
#include "tracer/recorder/recorder.h"

static struct kt_fingerprint_writer *writer; /* NULL until the first row arrives */
static struct kt_error err;
static int status;

void kt_fingerprints_add(const struct kt_record *record)
{
    const struct kt_fingerprint *row = (const void *)(record + 1);
    const struct kt_region_row *regions = (const void *)(row + 1);
    if (record->size < sizeof(*row))
        return;
    size_t region_count = (record->size - sizeof(*row)) / sizeof(*regions);
    if (status == 0 && !writer)
        status = kt_fingerprint_writer_new(kt_recorder.folder, &writer, &err);
    if (status == 0)
        status = kt_fingerprint_writer_add(writer, row, regions, region_count, &err);
}

void kt_fingerprints_finish(void)
{
    if (kt_fingerprint_writer_finish(writer, status, &err) < 0)
        kt_recorder_warn("the fingerprints could not be saved: %s", err.message);
}
