#include "tracer/recorder/trimming.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"
#include "tracer/recorder/recorder.h"

#define NOTE "--keep dropped the older part of this trace"

struct trim {
    struct kt_journal *to;
    uint64_t bytes, seen;
    uint32_t last_correlation;
    struct kt_trim_point cut;
    struct kt_map live; /* address -> a copy of its kt_event_row */
};

static int track(struct trim *t, const struct kt_event_row *event, struct kt_error *err)
{
    struct kt_map_entry *entry;
    if (event->kind == KT_EVENT_ALLOC && !event->call.status) {
        if (!(entry = kt_map_put(&t->live, event->address, 0)) ||
            (!entry->pointer && !(entry->pointer = malloc(sizeof(*event)))))
            return kt_no_memory(err);
        memcpy(entry->pointer, event, sizeof(*event));
    }
    /* One call may unmap several neighbours. */
    for (uint64_t at = event->address; event->kind == KT_EVENT_FREE &&
                                       at - event->address < kt_max(event->bytes, 1) &&
                                       (entry = kt_map_find(&t->live, at, 0));) {
        at += ((const struct kt_event_row *)entry->pointer)->bytes;
        free(entry->pointer);
        kt_map_remove(&t->live, entry);
    }
    return 0;
}

static int by_time(const void *left, const void *right)
{
    const struct kt_event_row *a = left, *b = right;
    return a->after_launch != b->after_launch ? kt_order(a->after_launch, b->after_launch)
                                              : kt_order(a->call.call_start, b->call.call_start);
}

static int write_what_lives(struct trim *t, struct kt_error *err)
{
    char note[128];
    size_t count = 0;
    struct kt_event_row *rows = calloc(t->live.count + 1, sizeof(*rows));
    if (!rows)
        return kt_no_memory(err);
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&t->live, e));)
        memcpy(&rows[count++], e->pointer, sizeof(*rows));
    qsort(rows, count, sizeof(*rows), by_time);
    snprintf(note, sizeof(note), NOTE ", up to launch %" PRIu64, t->cut.last_id);
    int status = kt_journal_add(t->to, KT_RECORD_NOTE, note, strlen(note), err);
    for (size_t i = 0; status == 0 && i < count; i++)
        status = kt_journal_add(t->to, KT_RECORD_EVENT, &rows[i], sizeof(*rows), err);
    t->cut.row_bytes = count * kt_record_span(sizeof(*rows));
    free(rows);
    return status;
}

static bool is_dropped(const struct kt_trim_point *cut, uint32_t correlation)
{
    if ((int32_t)(correlation - cut->correlation) > 0) /* they wrap round */
        return false;
    for (size_t i = 0; i < cut->stragglers.count; i++)
        if (cut->stragglers.items[i] == correlation)
            return false;
    return true;
}

static bool is_call(const struct kt_record *record)
{
    return record->type == KT_RECORD_LAUNCH || record->type == KT_RECORD_EVENT;
}

/* Times of rows that are gone would count as kernels that the trace missed. */
int kt_trimming_add(struct kt_trim_point *cut, struct kt_journal *to,
                    const struct kt_record *record, struct kt_error *err)
{
    static struct kt_times_record kept[KT_RECORD_LIMIT / sizeof(struct kt_times_record)];
    const struct kt_times_record *times = (const void *)(record + 1);
    size_t count = 0;
    cut->row_bytes += kt_record_is_row(record->type) ? kt_record_span(record->size) : 0;
    uint32_t own = is_call(record) ? ((const struct kt_call *)(record + 1))->correlation : 0;
    if (cut->made && own && is_dropped(cut, own) &&
        cut->stragglers.count < KT_COUNT(cut->stragglers.items))
        cut->stragglers.items[cut->stragglers.count++] = own;
    if (!cut->made || record->type != KT_RECORD_TIMES)
        return kt_journal_add(to, record->type, record + 1, record->size, err);
    for (size_t i = 0; i < kt_min(record->size / sizeof(*times), KT_COUNT(kept)); i++)
        if (!is_dropped(cut, times[i].correlation))
            kept[count++] = times[i];
    return count ? kt_journal_add(to, record->type, kept, count * sizeof(*kept), err) : 0;
}

static int copy_row(struct trim *t, const struct kt_record *record, struct kt_error *err)
{
    const struct kt_call *call = (const void *)(record + 1);
    /* Never between the rows of one graph launch. */
    if (!t->cut.made && t->seen >= t->bytes && call->correlation &&
        call->correlation != t->last_correlation) {
        t->cut.made = true;
        if (write_what_lives(t, err) < 0)
            return -1;
    }
    if (t->cut.made)
        return kt_trimming_add(&t->cut, t->to, record, err);
    if (call->correlation && (!t->cut.correlation || !is_dropped(&t->cut, call->correlation)))
        t->cut.correlation = call->correlation;
    t->last_correlation = call->correlation;
    t->seen += kt_record_span(record->size);
    if (record->type == KT_RECORD_EVENT)
        return track(t, (const void *)call, err);
    t->cut.last_id = kt_max(t->cut.last_id, ((const struct kt_launch_row *)call)->id);
    return 0;
}

static int copy(void *opaque, const struct kt_record *record, struct kt_error *err)
{
    struct trim *t = opaque;
    kt_recorder_beat();
    if (is_call(record))
        return copy_row(t, record, err);
    if (record->type == KT_RECORD_MARK && !t->cut.made)
        t->seen += kt_record_span(record->size);
    if (record->type == KT_RECORD_TIMES || record->type == KT_RECORD_MARK ||
        record->type == KT_RECORD_RETURN || record->type == KT_RECORD_SITE)
        return t->cut.made ? kt_trimming_add(&t->cut, t->to, record, err) : 0;
    if (record->type == KT_RECORD_PROCESS ||
        (record->type == KT_RECORD_NOTE && record->size >= strlen(NOTE) &&
         memcmp(record + 1, NOTE, strlen(NOTE)) == 0))
        return 0;
    return kt_journal_add(t->to, record->type, record + 1, record->size, err);
}

int kt_trimming_copy(int fd, uint64_t row_bytes, struct kt_journal *to, struct kt_trim_point *cut,
                     struct kt_error *err)
{
    struct trim t = { .to = to,
                      .cut.correlation = cut->correlation,
                      .cut.last_id = cut->last_id,
                      .bytes = cut->row_bytes - kt_min(row_bytes, cut->row_bytes) };
    int status = kt_journal_read(fd, copy, &t, err);
    if (status == 0 && !t.cut.made)
        status = write_what_lives(&t, err);
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&t.live, e));)
        free(e->pointer);
    kt_map_clear(&t.live);
    *cut = t.cut;
    return status;
}
