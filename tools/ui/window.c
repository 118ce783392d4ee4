#include "tools/ui/window.h"

#include <math.h>

#include "tools/ui/elements.h"
#include "tools/ui/session.h"

#define LENGTH_LIMIT 4096

struct window_query {
    struct kt_element_range range;
    uint64_t first, length;
    uint64_t columns; /* the window starts at a multiple of this */
    bool seek_change, seek_nan;
};

static bool is_nan(const struct kt_elements *e, const unsigned char *bytes, uint64_t index)
{
    return bytes && isnan(kt_value_number(e->type, bytes + index * e->unit));
}

/* Searches for a change or a NaN, and leaves *found as it is if there is none. */
static int seek(struct kt_elements *e, const struct window_query *q, uint64_t from, uint64_t to,
                uint64_t *found, struct kt_error *err)
{
    struct kt_batch batch;
    for (uint64_t at = from; at < to; at += batch.count) {
        if (kt_elements_read(e, at, &batch, err) < 0)
            return -1;
        for (uint64_t i = 0; i < batch.count; i++)
            if (q->seek_change
                    ? kt_batch_changed(&batch, i, e->unit)
                    : is_nan(e, batch.bytes[KT_BEFORE], i) || is_nan(e, batch.bytes[KT_AFTER], i)) {
                *found = at + i;
                return 0;
            }
    }
    return 0;
}

static int put_values(struct kt_elements *e, uint64_t first, uint64_t end, struct kt_json *json,
                      struct kt_error *err)
{
    struct kt_batch batch;
    kt_json_number(json, "first", (int64_t)first);
    kt_json_array(json, "values");
    for (uint64_t at = first; at < end; at += batch.count) {
        if (kt_elements_read(e, at, &batch, err) < 0)
            return -1;
        for (uint64_t i = 0; i < batch.count && at + i < end; i++) {
            kt_json_object(json, NULL);
            for (enum kt_phase phase = KT_BEFORE; phase <= KT_AFTER; phase++)
                if (batch.bytes[phase])
                    kt_json_string(json, kt_phase_name(phase),
                                   kt_value_text(e->type, batch.bytes[phase] + i * e->unit).text);
            kt_json_bool(json, "changed", kt_batch_changed(&batch, i, e->unit));
            kt_json_end(json);
        }
    }
    kt_json_end(json);
    return 0;
}

static int put_window(struct kt_elements *e, const struct window_query *q, struct kt_json *json,
                      struct kt_error *err)
{
    uint64_t first = kt_min(q->first, e->count), found = KT_ABSENT;
    /* A search that finds nothing up to the end wraps around to the start. */
    if ((q->seek_change || q->seek_nan) &&
        (seek(e, q, first, e->count, &found, err) < 0 ||
         (found == KT_ABSENT && seek(e, q, 0, first, &found, err) < 0)))
        return -1;
    if (found != KT_ABSENT)
        kt_json_number(json, "found", (int64_t)(first = found));
    first = kt_round_down(kt_min(first, e->count - 1), kt_max(q->columns, 1));
    kt_json_number(json, "count", (int64_t)e->count);
    return put_values(e, first, kt_min(first + q->length, e->count), json, err);
}

static int answer(const void *what, struct kt_json *json, struct kt_error *err)
{
    const struct window_query *q = what;
    struct kt_elements elements;
    int status =
        kt_elements_open(&elements, &q->range, err) < 0 ? -1 : put_window(&elements, q, json, err);
    kt_elements_close(&elements);
    return status;
}

int kt_route_window(struct kt_request *request, struct kt_error *err)
{
    const char *seek = kt_request_text(request, "seek");
    struct window_query q = { .seek_change = !strcmp(seek, "change"),
                              .seek_nan = !strcmp(seek, "nan") };
    if (kt_element_range_parse(request, &q.range, err) < 0 ||
        kt_request_number(request, "first", INT64_MAX, &q.first, err) < 0 ||
        kt_request_number(request, "length", LENGTH_LIMIT, &q.length, err) < 0 ||
        kt_request_number(request, "columns", LENGTH_LIMIT, &q.columns, err) < 0)
        return -1;
    return kt_answer_task(request, kt_tasks_call(&request->session->tasks, answer, &q, err));
}
