#include "tracer/recorder/capture_where.h"

#include <stdlib.h>

#include "common/format/where.h"

struct text {
    uint64_t launch;
    uint32_t frame;
    char *bytes; /* without the frames */
    size_t size;
};

static struct kt_python_frames frames;
static struct kt_open_ranges open_ranges;
/* The capture of a slow launch is published again when it ends, after others were described. */
static struct text described, published;

static char *text_of(const struct kt_where *where, size_t *size)
{
    char *text = NULL;
    FILE *out = open_memstream(&text, size);
    if (!out) {
        *size = 0;
        return NULL;
    }
    kt_where_write(out, where, true);
    fclose(out);
    return text;
}

char *kt_capture_where_text(const struct kt_where_record *record, size_t *size, uint32_t *frame)
{
    struct kt_launch_origin origin = record->origin;
    struct kt_where where = {
        .frames = &frames,
        .scope = kt_scope_of(&frames, origin.scope <= frames.scopes.count ? origin.scope : 0),
        .step = origin.step,
    };
    kt_open_ranges_fill(&open_ranges, record->thread, &where);
    *frame = origin.frame <= frames.rows.count ? origin.frame : 0;
    return text_of(&where, size);
}

static void describe(const struct kt_where_record *record)
{
    free(described.bytes);
    described.launch = record->launch;
    described.bytes = kt_capture_where_text(record, &described.size, &described.frame);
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

const char *kt_capture_where_latest(size_t *size, uint32_t *frame)
{
    *size = described.size;
    *frame = described.frame;
    return described.bytes;
}

char *kt_capture_where_stack(uint32_t frame, size_t *size)
{
    return text_of(&(struct kt_where){ .frames = &frames, .frame = frame }, size);
}

bool kt_capture_where_attach(struct kt_capture *capture)
{
    if (capture->info.id == described.launch) {
        free(published.bytes);
        published = described;
        described = (struct text){ 0 };
    }
    if (capture->info.id != published.launch)
        return true;
    size_t size;
    char *stack = kt_capture_where_stack(published.frame, &size);
    bool fits = stack && kt_array_append(&capture->where, 1, stack, size) &&
                kt_array_append(&capture->where, 1, published.bytes, published.size);
    free(stack);
    return fits;
}
