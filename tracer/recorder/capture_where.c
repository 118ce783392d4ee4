#include "tracer/recorder/capture_where.h"

#include <stdlib.h>

#include "common/format/where.h"

struct text {
    uint64_t launch;
    char *bytes;
    size_t size;
};

static struct kt_python_frames frames;
static struct kt_open_ranges open_ranges;
/* The capture of a slow launch is published again when it ends, after others were described. */
static struct text described, published;

static void describe(const struct kt_where_record *record)
{
    struct kt_launch_origin origin = record->origin;
    struct kt_where where = {
        .frames = &frames,
        .frame = origin.frame <= frames.rows.count ? origin.frame : 0,
        .scope = kt_scope_of(&frames, origin.scope <= frames.scopes.count ? origin.scope : 0),
        .step = origin.step,
    };
    kt_open_ranges_fill(&open_ranges, record->thread, &where);
    free(described.bytes);
    described = (struct text){ .launch = record->launch };
    FILE *out = open_memstream(&described.bytes, &described.size);
    if (!out)
        return;
    kt_where_write(out, &where, true);
    fclose(out);
}

void kt_capture_where_follow(const struct kt_record *record)
{
    const void *payload = record + 1;
    if (record->type == KT_RECORD_PYTHON_FRAME)
        kt_python_frames_add_record(&frames, payload, record->size, &(struct kt_error){ 0 });
    else if (record->type == KT_RECORD_SCOPE)
        kt_scopes_add_record(&frames, payload, record->size, &(struct kt_error){ 0 });
    else if (record->type == KT_RECORD_MARK)
        kt_open_ranges_follow(&open_ranges, payload);
    else if (record->type == KT_RECORD_WHERE)
        describe(payload);
}

const char *kt_capture_where_latest(size_t *size)
{
    *size = described.size;
    return described.bytes;
}

bool kt_capture_where_attach(struct kt_capture *capture)
{
    if (capture->info.id == described.launch) {
        free(published.bytes);
        published = described;
        described = (struct text){ 0 };
    }
    if (capture->info.id != published.launch || !published.size)
        return true;
    void *room = KT_EXTEND(capture->where, published.size);
    return room && memcpy(room, published.bytes, published.size);
}
