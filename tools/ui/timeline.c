#include "tools/ui/timeline.h"

#include <stdlib.h>

#include "tools/analysis/profile/ledger.h"
#include "tools/analysis/profile/walk.h"
#include "tools/ui/ranges.h"

#define BLOCK_ROWS 4096 /* the trace reader's block size, so each block is read once */
#define TRACK_LIMIT 96
#define SPAN_BUDGET (1 << 20) /* spans in all blocks' summaries together: 56 MiB */
#define CELL_LIMIT 64         /* spans for each track in one block's summary */
#define EXACT_LIMIT 48        /* blocks that one window may read again */
#define FEW_BLOCKS 6          /* a window over this few blocks reads them all again */

enum table { LAUNCHES, EVENTS, MARKS, TABLE_COUNT };
enum track_kind { STREAM, THREAD, RANGES, MEMORY, KIND_COUNT };
static const char *const kind_names[] = { "stream", "thread", "ranges", "memory" };

struct track {
    enum track_kind kind;
    uint32_t number; /* of the stream or the thread */
    uint32_t part;   /* the device of a stream, or the lane of ranges */
    bool rest;       /* shared by all of its kind past TRACK_LIMIT */
};

/* A span stands for one or more rows of a track, and names the longest of them. On the memory track
 * a row has no duration: `longest` is the most bytes in use, and `busy` the bytes in use at the
 * end. */
struct span {
    uint64_t start, end, busy, longest, row;
    uint32_t count, track;
    uint32_t table, what; /* `what` is that row's kernel, kind of event, or label */
};

struct block {
    enum table table;
    uint64_t first_row;
    uint64_t start, end, cell_count;
    uint64_t in_use_before, in_use_after; /* bytes of device memory */
    size_t first_span, span_count;
    size_t first_range, range_count; /* the NVTX ranges that are open at its start */
};

struct kt_timeline {
    struct kt_trace *trace;
    uint64_t epoch, start, end, peak;
    uint64_t rows[TABLE_COUNT], done[TABLE_COUNT], in_use;
    struct track tracks[TRACK_LIMIT + KIND_COUNT];
    uint32_t track_count, latest_track[KIND_COUNT];
    KT_ARRAY(struct block) blocks;
    KT_ARRAY(struct span) spans;
    struct kt_nvtx_ranges ranges;
    KT_ARRAY(struct kt_nvtx_range) open_ranges; /* for each block of marks, and for the next */
    size_t next_ranges;
    struct kt_ledger ledger;
    uint64_t followed;         /* the number of events that the ledger has seen */
    struct kt_map corrections; /* a row -> the bytes in use after it; see follow_memory() */

    /* The spans of the block that was read last. A row makes at most three spans. */
    struct span fresh[3 * BLOCK_ROWS];
    size_t fresh_count;
    struct span merged[(TRACK_LIMIT + KIND_COUNT) * CELL_LIMIT];
};

static bool is_track(const struct track *a, const struct track *b)
{
    return a->kind == b->kind && a->number == b->number && a->part == b->part && a->rest == b->rest;
}

static uint32_t track_of(struct kt_timeline *t, struct track wanted)
{
    uint32_t *latest = &t->latest_track[wanted.kind];
    if (*latest < t->track_count && is_track(&t->tracks[*latest], &wanted))
        return *latest;
    for (;; wanted = (struct track){ .kind = wanted.kind, .rest = true }) {
        for (*latest = 0; *latest < t->track_count; ++*latest)
            if (is_track(&t->tracks[*latest], &wanted))
                return *latest;
        if (t->track_count < TRACK_LIMIT || wanted.rest) {
            t->tracks[t->track_count++] = wanted;
            return *latest;
        }
    }
}

static uint64_t since_epoch(const struct kt_timeline *t, uint64_t time)
{
    return kt_min(time - kt_min(time, t->epoch), KT_TIME_LIMIT);
}

static struct span *add_span(struct kt_timeline *t, struct span span, struct track track,
                             uint64_t start, uint64_t end)
{
    span.start = since_epoch(t, start);
    span.end = since_epoch(t, kt_max(start, end));
    span.busy = span.longest = span.end - span.start;
    span.count = 1;
    span.track = track_of(t, track);
    t->fresh[t->fresh_count] = span;
    return &t->fresh[t->fresh_count++];
}

/* The nodes of a graph share the call that launched it, which has an event of its own. */
static void add_call(struct kt_timeline *t, struct span span, const struct kt_call *call)
{
    if (call->call_start && !call->graph_node)
        add_span(t, span, (struct track){ THREAD, call->thread, 0, false }, call->call_start,
                 call->call_end);
    if (call->gpu_start && call->gpu_end)
        add_span(t, span, (struct track){ STREAM, call->stream, call->device, false },
                 call->gpu_start, call->gpu_end);
}

static int read_launch(struct kt_timeline *t, struct block *block, uint64_t row,
                       struct kt_error *err)
{
    const struct kt_launch_row *launch = kt_trace_launch(t->trace, row, err);
    if (!launch)
        return -1;
    add_call(t, (struct span){ .row = row, .table = block->table, .what = launch->kernel },
             &launch->call);
    return 0;
}

/* Updates the bytes in use for an event. The ledger only goes forwards, but blocks are read again
 * in any order. So the level is computed from the event's own size, and the few rows where the
 * ledger disagrees are stored as corrections. That happens when an address is reused after its
 * context was destroyed, for example. */
static int follow_memory(struct kt_timeline *t, const struct kt_event_row *event, uint64_t row,
                         uint64_t *in_use, struct kt_error *err)
{
    struct kt_ledger_entry *changed;
    struct kt_map_entry *correction;
    if (!kt_is_host_memory(event->memory))
        *in_use += event->kind == KT_EVENT_ALLOC ? event->bytes : -event->bytes;
    if (row < t->followed) {
        correction = kt_map_find(&t->corrections, row, 0);
        *in_use = correction ? correction->number : *in_use;
        return 0;
    }
    if (kt_ledger_follow(&t->ledger, event, &changed) < 0)
        return kt_no_memory(err);
    t->followed = row + 1;
    t->peak = kt_max(t->peak, t->ledger.device_bytes);
    if (*in_use == t->ledger.device_bytes)
        return 0;
    if (!(correction = kt_map_put(&t->corrections, row, 0)))
        return kt_no_memory(err);
    *in_use = correction->number = t->ledger.device_bytes;
    return 0;
}

static int read_event(struct kt_timeline *t, struct block *block, uint64_t row,
                      struct kt_error *err)
{
    const struct kt_event_row *event = kt_trace_event(t->trace, row, err);
    if (!event)
        return -1;
    struct span span = { .row = row, .table = block->table, .what = event->kind };
    add_call(t, span, &event->call);
    uint64_t before = block->in_use_after;
    if (kt_ledger_counts(event) && follow_memory(t, event, row, &block->in_use_after, err) < 0)
        return -1;
    if (block->in_use_after == before || !event->call.call_start)
        return 0;
    struct span *level = add_span(t, span, (struct track){ .kind = MEMORY, .rest = true },
                                  event->call.call_start, event->call.call_start);
    level->busy = level->longest = block->in_use_after;
    return 0;
}

static void add_range(struct kt_timeline *t, const struct kt_nvtx_range *range, uint64_t end)
{
    add_span(t, (struct span){ .row = range->row, .table = MARKS, .what = range->label },
             (struct track){ RANGES, range->thread, range->lane, false }, range->start, end);
}

/* An NVTX range belongs to the block in which it ends. A range that never ends lasts as long as the
 * process. */
static int read_mark(struct kt_timeline *t, struct block *block, uint64_t row, struct kt_error *err)
{
    const struct kt_mark *mark = kt_trace_mark(t->trace, row, err);
    struct kt_nvtx_range range;
    if (!mark)
        return -1;
    if (row == block->first_row)
        for (t->ranges.open_count = 0; t->ranges.open_count < block->range_count;
             t->ranges.open_count++)
            t->ranges.open[t->ranges.open_count] =
                t->open_ranges.items[block->first_range + t->ranges.open_count];
    if (kt_nvtx_ranges_add(&t->ranges, mark, row, &range))
        add_range(t, &range, mark->time);
    for (size_t i = 0; row + 1 == t->rows[MARKS] && i < t->ranges.open_count; i++)
        add_range(t, &t->ranges.open[i],
                  kt_max(kt_trace_index(t->trace)->process.ended, t->epoch + t->end));
    return 0;
}

static int (*const readers[])(struct kt_timeline *, struct block *, uint64_t, struct kt_error *) = {
    [LAUNCHES] = read_launch,
    [EVENTS] = read_event,
    [MARKS] = read_mark,
};

/* Reads a block's rows into the fresh spans, and sets the block's time range. */
static int read_block(struct kt_timeline *t, struct block *block, struct kt_error *err)
{
    uint64_t end = kt_min(block->first_row + BLOCK_ROWS, t->rows[block->table]);
    t->fresh_count = 0;
    block->in_use_after = block->in_use_before;
    for (uint64_t row = block->first_row; row < end; row++)
        if (readers[block->table](t, block, row, err) < 0)
            return -1;
    block->start = KT_TIME_LIMIT;
    block->end = 0;
    for (const struct span *span = t->fresh; span < t->fresh + t->fresh_count; span++) {
        block->start = kt_min(block->start, span->start);
        block->end = kt_max(block->end, span->end);
    }
    t->start = kt_min(t->start, block->start);
    t->end = kt_max(t->end, block->end);
    return 0;
}

static void merge(const struct kt_timeline *t, struct span *into, const struct span *span)
{
    struct span sum = !into->count || span->longest > into->longest ? *span : *into;
    if (into->count) {
        sum.start = kt_min(into->start, span->start);
        sum.end = kt_max(into->end, span->end);
        sum.count = into->count + span->count;
        sum.busy = span->busy + (t->tracks[span->track].kind == MEMORY ? 0 : into->busy);
    }
    *into = sum;
}

/* Merges each span into the cell of its track in which it starts. */
static void gather(const struct kt_timeline *t, const struct span *spans, size_t count,
                   struct kt_window window, struct span *cells)
{
    double scale = (double)window.columns / (double)(window.end - window.start + 1);
    for (const struct span *span = spans; span < spans + count; span++) {
        if (span->end < window.start || span->start > window.end)
            continue;
        double column = (double)(span->start - kt_min(span->start, window.start)) * scale;
        merge(t,
              &cells[span->track * window.columns + kt_min((uint64_t)column, window.columns - 1)],
              span);
    }
}

static uint64_t total(const uint64_t counts[TABLE_COUNT])
{
    uint64_t sum = 0;
    for (int table = 0; table < TABLE_COUNT; table++)
        sum += counts[table];
    return sum;
}

/* Gives how many cells each track of the fresh spans may keep, within one block's share of
 * SPAN_BUDGET. */
static uint64_t affordable_cells(const struct kt_timeline *t)
{
    bool used[KT_COUNT(t->tracks)] = { 0 };
    uint64_t tracks = 0, share = SPAN_BUDGET / (total(t->rows) / BLOCK_ROWS + TABLE_COUNT);
    for (const struct span *span = t->fresh; span < t->fresh + t->fresh_count; span++) {
        tracks += !used[span->track];
        used[span->track] = true;
    }
    return kt_max(1, kt_min(CELL_LIMIT, share / kt_max(tracks, 1)));
}

static int keep_open_ranges(struct kt_timeline *t, struct kt_error *err)
{
    t->next_ranges = t->open_ranges.count;
    for (size_t i = 0; i < t->ranges.open_count; i++) {
        struct kt_nvtx_range *kept = KT_PUSH(t->open_ranges);
        if (!kept)
            return kt_no_memory(err);
        *kept = t->ranges.open[i];
    }
    return 0;
}

static int add_block(struct kt_timeline *t, enum table table, struct kt_error *err)
{
    struct block block = { .table = table,
                           .first_row = t->done[table],
                           .in_use_before = t->in_use,
                           .first_span = t->spans.count,
                           .first_range = t->next_ranges,
                           .range_count = t->open_ranges.count - t->next_ranges };
    if (read_block(t, &block, err) < 0 || (table == MARKS && keep_open_ranges(t, err) < 0))
        return -1;
    block.cell_count = affordable_cells(t);
    size_t cells = t->track_count * block.cell_count;
    memset(t->merged, 0, cells * sizeof(*t->merged));
    gather(t, t->fresh, t->fresh_count,
           (struct kt_window){ block.start, block.end, block.cell_count }, t->merged);
    for (size_t i = 0; i < cells; i++)
        if (t->merged[i].count)
            t->merged[block.span_count++] = t->merged[i];
    if (block.span_count) {
        struct span *kept = KT_EXTEND(t->spans, block.span_count);
        if (!kept || !KT_PUSH(t->blocks))
            return kt_no_memory(err);
        memcpy(kept, t->merged, block.span_count * sizeof(*kept));
        t->blocks.items[t->blocks.count - 1] = block;
    }
    t->in_use = block.in_use_after;
    t->done[table] = kt_min(block.first_row + BLOCK_ROWS, t->rows[table]);
    return 0;
}

int kt_timeline_advance(struct kt_timeline *t, uint64_t deadline, struct kt_error *err)
{
    while (total(t->done) < total(t->rows) && kt_steady_clock() < deadline) {
        /* Reads from the table that is furthest behind, so that all tracks fill in together. */
        enum table next = LAUNCHES;
        double least = 1;
        for (enum table table = LAUNCHES; table < TABLE_COUNT; table++)
            if (t->rows[table] && (double)t->done[table] / (double)t->rows[table] < least) {
                least = (double)t->done[table] / (double)t->rows[table];
                next = table;
            }
        if (add_block(t, next, err) < 0)
            return -1;
    }
    return 0;
}

int kt_timeline_new(struct kt_trace *trace, struct kt_timeline **out, struct kt_error *err)
{
    struct kt_timeline *t = calloc(1, sizeof(*t));
    if (!t)
        return kt_no_memory(err);
    t->trace = trace;
    t->epoch = kt_trace_index(trace)->process.started;
    t->start = KT_TIME_LIMIT;
    t->rows[LAUNCHES] = kt_trace_launch_count(trace);
    t->rows[EVENTS] = kt_trace_event_count(trace);
    t->rows[MARKS] = kt_trace_mark_count(trace);
    /* The last launches tell how long the run is, so the first drawing already has its final
     * scale. */
    struct block last = { .table = LAUNCHES,
                          .first_row = t->rows[LAUNCHES] - kt_min(t->rows[LAUNCHES], 64) };
    if (read_block(t, &last, err) < 0) {
        kt_timeline_free(t);
        return -1;
    }
    *out = t;
    return 0;
}

void kt_timeline_free(struct kt_timeline *t)
{
    if (!t)
        return;
    free(t->blocks.items);
    free(t->spans.items);
    free(t->open_ranges.items);
    kt_nvtx_ranges_clear(&t->ranges);
    kt_ledger_clear(&t->ledger);
    kt_map_clear(&t->corrections);
    free(t);
}

static bool overlaps(const struct block *block, struct kt_window window)
{
    return block->start <= window.end && block->end >= window.start;
}

/* Fills the cells of a window, and gives the device memory in use at its start. */
static int fill(struct kt_timeline *t, struct kt_window window, struct span *cells,
                uint64_t *in_use, struct kt_error *err)
{
    uint64_t column = (window.end - window.start) / window.columns, touched = 0, reread = 0;
    KT_EACH (block, t->blocks)
        touched += overlaps(block, window);
    KT_EACH (block, t->blocks) {
        const struct span *spans = t->spans.items + block->first_span;
        size_t count = block->span_count;
        if (block->table == EVENTS && block->end < window.start)
            *in_use = block->in_use_after;
        if (!overlaps(block, window))
            continue;
        if ((touched <= FEW_BLOCKS ||
             (block->end - block->start) / block->cell_count > 2 * column) &&
            reread++ < EXACT_LIMIT) {
            if (read_block(t, block, err) < 0)
                return -1;
            spans = t->fresh;
            count = t->fresh_count;
        }
        for (size_t i = 0; block->table == EVENTS && block->start < window.start && i < count; i++)
            if (t->tracks[spans[i].track].kind == MEMORY && spans[i].end < window.start)
                *in_use = spans[i].busy;
        gather(t, spans, count, window, cells);
    }
    return 0;
}

static void put_track(const struct kt_timeline *t, struct kt_json *json, const struct track *track,
                      const struct span *cells, uint64_t columns)
{
    kt_json_object(json, NULL);
    kt_json_string(json, "kind", kind_names[track->kind]);
    kt_json_number(json, "number", track->rest ? -1 : (int64_t)track->number);
    kt_json_number(json, "part", track->part);
    kt_json_array(json, "spans"); /* a flat array, because each pan or zoom fetches thousands */
    for (const struct span *s = cells; s < cells + columns; s++) {
        const uint64_t numbers[] = { s->start, s->end,   s->busy, s->longest,
                                     s->count, s->table, s->what, s->row };
        for (size_t i = 0; s->count && i < KT_COUNT(numbers); i++)
            kt_json_number(json, NULL, (int64_t)numbers[i]);
    }
    kt_json_end(json);
    kt_json_array(json, "labels");
    for (const struct span *s = cells; track->kind == RANGES && s < cells + columns; s++)
        if (s->count)
            kt_json_string(json, NULL, kt_nvtx_ranges_label(&t->ranges, s->what));
    kt_json_end(json);
    kt_json_end(json);
}

int kt_timeline_describe(struct kt_timeline *t, struct kt_window window, struct kt_json *json,
                         struct kt_error *err)
{
    uint64_t first = kt_min(t->start, t->end), in_use = 0;
    struct span *cells = calloc(KT_COUNT(t->tracks) * window.columns + 1, sizeof(*cells));
    if (!cells)
        return kt_no_memory(err);
    if (window.end <= window.start)
        window = (struct kt_window){ first, t->end, window.columns };
    int status = window.columns ? fill(t, window, cells, &in_use, err) : 0;
    kt_json_number(json, "read", (int64_t)total(t->done));
    kt_json_number(json, "rows", (int64_t)total(t->rows));
    kt_json_number(json, "first", (int64_t)first);
    kt_json_number(json, "last", (int64_t)t->end);
    kt_json_number(json, "start", (int64_t)window.start);
    kt_json_number(json, "end", (int64_t)window.end);
    kt_json_number(json, "in_use", (int64_t)in_use);
    kt_json_number(json, "peak", (int64_t)t->peak);
    kt_json_array(json, "tracks");
    for (uint32_t i = 0; i < t->track_count; i++)
        put_track(t, json, &t->tracks[i], cells + i * window.columns, window.columns);
    kt_json_end(json);
    free(cells);
    return status;
}
