#include "tracer/recorder/trimming.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/recorder/live_allocations.h"
#include "tracer/recorder/recorder.h"

/* One pass over the old journal. */
struct trim {
    struct kt_journal *to;
    bool drops_all_rows;
    uint64_t bytes_to_drop, dropped_bytes; /* of rows */
    uint32_t last_correlation;
    struct kt_trim_point point;
    struct kt_live_allocations live;
    /* These counts are sent again as they grow, so only the latest of each is kept. */
    struct kt_watch_row watch;
    KT_ARRAY(struct kt_finding_row) unwatched;
};

/* Begins the kept rows with the allocations that were live at the trim point, in their order. */
static int write_live_allocations(struct trim *t, struct kt_error *err)
{
    char note[128];
    size_t count = t->live.rows.count;
    struct kt_event_row *rows = kt_live_allocations_list(&t->live);
    if (!rows)
        return kt_no_memory(err);
    snprintf(note, sizeof(note), KT_KEEP_NOTE "%" PRIu64, t->point.last_id);
    int status = kt_journal_add(t->to, KT_RECORD_NOTE, note, strlen(note), err);
    for (size_t i = 0; status == 0 && i < count; i++)
        status = kt_journal_add(t->to, KT_RECORD_EVENT, &rows[i], sizeof(*rows), err);
    t->point.row_bytes = count * kt_record_span(sizeof(*rows));
    free(rows);
    return status;
}

static bool is_dropped(const struct kt_trim_point *point, uint32_t correlation)
{
    if ((int32_t)(correlation - point->correlation) > 0) /* correlation ids wrap round */
        return false;
    for (size_t i = 0; i < point->late_calls.count; i++)
        if (point->late_calls.items[i] == correlation)
            return false;
    return true;
}

static bool is_call(const struct kt_record *record)
{
    return record->type == KT_RECORD_LAUNCH || record->type == KT_RECORD_EVENT;
}

/* GPU times can arrive after their rows were dropped. They are left out, because the builder would
 * count them as `unmatched` kernels, which the trace had missed. */
int kt_trimming_add(struct kt_trim_point *point, struct kt_journal *to,
                    const struct kt_record *record, struct kt_error *err)
{
    static struct kt_times_record kept[KT_RECORD_LIMIT / sizeof(struct kt_times_record)];
    const struct kt_times_record *times = (const void *)(record + 1);
    size_t count = 0;
    if (kt_record_is_row(record->type))
        point->row_bytes += kt_record_span(record->size);
    uint32_t correlation =
        is_call(record) ? ((const struct kt_call *)(record + 1))->correlation : 0;
    if (point->reached && correlation && is_dropped(point, correlation) &&
        point->late_calls.count < KT_COUNT(point->late_calls.items))
        point->late_calls.items[point->late_calls.count++] = correlation;
    if (!point->reached || record->type != KT_RECORD_TIMES)
        return kt_journal_add(to, record->type, record + 1, record->size, err);
    for (size_t i = 0; i < kt_min(record->size / sizeof(*times), KT_COUNT(kept)); i++)
        if (!is_dropped(point, times[i].correlation))
            kept[count++] = times[i];
    return count ? kt_journal_add(to, record->type, kept, count * sizeof(*kept), err) : 0;
}

static int copy_row(struct trim *t, const struct kt_record *record, struct kt_error *err)
{
    const struct kt_call *call = (const void *)(record + 1);
    /* The rows of one graph launch share a correlation id, and are kept or dropped together. */
    if (!t->point.reached && t->dropped_bytes >= t->bytes_to_drop && call->correlation &&
        call->correlation != t->last_correlation) {
        t->point.reached = true;
        if (write_live_allocations(t, err) < 0)
            return -1;
    }
    if (t->point.reached)
        return kt_trimming_add(&t->point, t->to, record, err);
    if (call->correlation && (!t->point.correlation || !is_dropped(&t->point, call->correlation)))
        t->point.correlation = call->correlation;
    t->last_correlation = call->correlation;
    t->dropped_bytes += kt_record_span(record->size);
    if (record->type == KT_RECORD_EVENT)
        return kt_live_allocations_follow(&t->live, (const void *)call, err);
    t->point.last_id = kt_max(t->point.last_id, ((const struct kt_launch_row *)call)->id);
    return 0;
}

static int hold_unwatched(struct trim *t, const struct kt_finding_row *finding,
                          struct kt_error *err)
{
    struct kt_finding_row *latest = NULL;
    KT_EACH (row, t->unwatched)
        if (strcmp(row->text, finding->text) == 0)
            latest = row;
    if (!latest && !(latest = KT_PUSH(t->unwatched)))
        return kt_no_memory(err);
    *latest = *finding;
    return 0;
}

static int write_counts(const struct trim *t, struct kt_error *err)
{
    KT_EACH (row, t->unwatched)
        if (kt_journal_add(t->to, KT_RECORD_FINDING, row, sizeof(*row), err) < 0)
            return -1;
    if (t->watch.mode == KT_WATCH_NOTHING)
        return 0;
    return kt_journal_add(t->to, KT_RECORD_WATCH, &t->watch, sizeof(t->watch), err);
}

static int copy(void *opaque, const struct kt_record *record, struct kt_error *err)
{
    struct trim *t = opaque;
    kt_recorder_heartbeat();
    if (is_call(record))
        return t->drops_all_rows ? 0 : copy_row(t, record, err);
    const struct kt_finding_row *finding = (const void *)(record + 1);
    if (record->type == KT_RECORD_FINDING && finding->kind == KT_FINDING_UNWATCHED)
        return hold_unwatched(t, finding, err);
    if (record->type == KT_RECORD_WATCH) {
        memcpy(&t->watch, record + 1, sizeof(t->watch));
        return 0;
    }
    if (record->type == KT_RECORD_MARK && !t->point.reached)
        t->dropped_bytes += kt_record_span(record->size);
    if (record->type == KT_RECORD_TIMES || record->type == KT_RECORD_MARK ||
        record->type == KT_RECORD_RETURN || record->type == KT_RECORD_SITE)
        return t->point.reached ? kt_trimming_add(&t->point, t->to, record, err) : 0;
    /* Each trimming replaces the note of the one before. */
    if (record->type == KT_RECORD_PROCESS || record->type == KT_RECORD_SNAPSHOT ||
        (record->type == KT_RECORD_NOTE && record->size >= strlen(KT_KEEP_NOTE) &&
         memcmp(record + 1, KT_KEEP_NOTE, strlen(KT_KEEP_NOTE)) == 0))
        return 0;
    return kt_journal_add(t->to, record->type, record + 1, record->size, err);
}

int kt_trimming_copy(int fd, uint64_t row_bytes, struct kt_journal *to, struct kt_trim_point *point,
                     struct kt_error *err)
{
    struct trim t = { .to = to,
                      .point.correlation = point->correlation,
                      .point.last_id = point->last_id,
                      .bytes_to_drop = point->row_bytes - kt_min(row_bytes, point->row_bytes) };
    int status = kt_journal_read(fd, copy, &t, err);
    if (status == 0 && !t.point.reached)
        status = write_live_allocations(&t, err);
    if (status == 0)
        status = write_counts(&t, err);
    free(t.unwatched.items);
    kt_live_allocations_clear(&t.live);
    *point = t.point;
    return status;
}

int kt_trimming_copy_without_rows(int fd, struct kt_journal *to, struct kt_error *err)
{
    struct trim t = { .to = to, .drops_all_rows = true };
    int status = kt_journal_read(fd, copy, &t, err) < 0 ? -1 : write_counts(&t, err);
    free(t.unwatched.items);
    return status;
}
