#include "common/store/trace_snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/format/run_layout.h"
#include "common/store/trace_state.h"

/* Rows that await their times stay in the journal, so that no block is kept twice. Those that lie
 * further back than so many blocks may wait for ever. */
#define OPEN_BLOCKS 16
/* A call that awaits nothing can still get its stack, or the times of a copy's next piece. */
#define LATEST_CALLS 1024

/* A record has this header, and then items of one part. The parts come in this order. */
struct header {
    enum part {
        BLOCKS,        /* a struct kt_kept_block for each of a table's first blocks */
        ROWS,          /* the table's other rows */
        CALLS,         /* struct kt_open_call */
        LAUNCH_COUNTS, /* struct launch_count */
        TOTALS,        /* struct totals */
    } part;
    uint32_t table;
};

struct launch_count {
    uint64_t kernel, launches;
};

struct totals {
    uint64_t untimed, unmatched;
    struct kt_settled_row settled;
    uint32_t frame, scope, step, reserved; /* of the latest launch */
};

/* ---- Writing ---- */

struct writer {
    struct kt_journal *to;
    size_t used;
    struct header header;
    unsigned char items[KT_RECORD_LIMIT - sizeof(struct header)];
};

static int end_record(struct writer *w, struct kt_error *err)
{
    size_t size = w->used;
    w->used = 0;
    return size ? kt_journal_add(w->to, KT_RECORD_SNAPSHOT, &w->header, sizeof(w->header) + size,
                                 err)
                : 0;
}

static int put(struct writer *w, struct header header, const void *item, size_t size,
               struct kt_error *err)
{
    if ((header.part != w->header.part || header.table != w->header.table ||
         w->used + size > sizeof(w->items)) &&
        end_record(w, err) < 0)
        return -1;
    w->header = header;
    memcpy(w->items + w->used, item, size);
    w->used += size;
    return 0;
}

static bool is_open(const struct kt_trace_builder *b, const struct kt_open_call *call)
{
    return call->correlation &&
           (call->awaited || b->last_correlation - call->correlation < LATEST_CALLS);
}

/* Returns the first row of a table that stays in the journal. */
static uint64_t first_open_row(const struct kt_trace_builder *b, enum kt_trace_table table)
{
    uint64_t count = kt_table_writer_count(b->tables[table]), first = count;
    uint64_t earliest = count - kt_min(count, OPEN_BLOCKS * kt_trace_table_forms[table].block_rows);
    for (const struct kt_open_call *call = b->recent;
         table <= KT_EVENTS && call < b->recent + KT_RECENT_CALLS; call++)
        if (call->awaited && call->count[table] &&
            call->first[table] + call->count[table] > earliest)
            first = kt_min(first, call->first[table]);
    return kt_max(first, earliest);
}

static int put_table(struct writer *w, struct kt_trace_builder *b, enum kt_trace_table table,
                     struct kt_error *err)
{
    const struct kt_trace_table_form *form = &kt_trace_table_forms[table];
    struct kt_kept_blocks *kept = &b->kept[table];
    if (kt_table_writer_keep(b->tables[table], first_open_row(b, table), kept, err) < 0)
        return -1;
    KT_EACH (block, *kept)
        if (put(w, (struct header){ BLOCKS, table }, block, sizeof(*block), err) < 0)
            return -1;
    for (uint64_t i = kept->count * form->block_rows; i < kt_table_writer_count(b->tables[table]);
         i++) {
        const void *row = kt_table_writer_peek(b->tables[table], i, err);
        if (!row || put(w, (struct header){ ROWS, table }, row, form->layout->size, err) < 0)
            return -1;
    }
    return 0;
}

/* Each late call comes before the one that pushed it out, as it did at first. */
static int put_calls(struct writer *w, const struct kt_trace_builder *b, struct kt_error *err)
{
    const struct header header = { CALLS, 0 };
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&b->late_calls, e));)
        if (e->pointer && put(w, header, e->pointer, sizeof(*b->recent), err) < 0)
            return -1;
    for (const struct kt_open_call *call = b->recent; call < b->recent + KT_RECENT_CALLS; call++)
        if (is_open(b, call) && put(w, header, call, sizeof(*call), err) < 0)
            return -1;
    return 0;
}

static int put_counts(struct writer *w, const struct kt_trace_builder *b, struct kt_error *err)
{
    struct totals totals = { b->untimed,
                             b->unmatched,
                             b->index.settled,
                             b->origin.frame,
                             b->origin.scope,
                             b->origin.step,
                             0 };
    for (uint64_t i = 0; i < b->index.kernels.count; i++) {
        struct launch_count count = { i, b->index.kernels.items[i].launches };
        if (put(w, (struct header){ LAUNCH_COUNTS, 0 }, &count, sizeof(count), err) < 0)
            return -1;
    }
    return put(w, (struct header){ TOTALS, 0 }, &totals, sizeof(totals), err);
}

int kt_trace_snapshot_write(struct kt_trace_builder *b, int fd, struct kt_journal *to,
                            struct kt_error *err)
{
    struct writer *w = calloc(1, sizeof(*w));
    if (!w)
        return kt_no_memory(err);
    w->to = to;
    int status = kt_journal_mark_compacted(to, err);
    for (enum kt_trace_table table = KT_LAUNCHES; status == 0 && table < KT_TRACE_TABLE_COUNT;
         table++) {
        b->kept[table].fd = fd;
        status = b->tables[table] ? put_table(w, b, table, err) : 0;
    }
    if (status == 0 &&
        (put_calls(w, b, err) < 0 || put_counts(w, b, err) < 0 || end_record(w, err) < 0))
        status = -1;
    free(w);
    return status;
}

/* ---- Reading ---- */

static int damaged(struct kt_error *err)
{
    return kt_fail(err, "it is damaged: its snapshot does not fit together");
}

static int apply_blocks(struct kt_trace_builder *b, enum kt_trace_table table,
                        const struct kt_kept_block *blocks, size_t count, struct kt_error *err)
{
    struct kt_kept_blocks *kept = &b->adopted[table];
    struct stat info;
    if (fstat(kept->fd, &info) < 0 || !S_ISREG(info.st_mode))
        return kt_fail(err, "its older rows are in '" KT_BLOCKS_FILE
                            "' beside it, which cannot be opened");
    /* Deflate compresses by at most 1032 to 1, which bounds the rows that the file can hold. */
    const struct kt_trace_table_form *form = &kt_trace_table_forms[table];
    if (kept->count + count >
        (uint64_t)info.st_size * 1100 / (form->block_rows * form->layout->size))
        return kt_fail(err, "it is damaged: '" KT_BLOCKS_FILE "' is too short");
    if (!kt_array_append(kept, sizeof(*blocks), blocks, count))
        return kt_no_memory(err);
    return kt_table_writer_adopt(b->tables[table], kept, err);
}

static int apply_calls(struct kt_trace_builder *b, const struct kt_open_call *calls, size_t count,
                       struct kt_error *err)
{
    for (const struct kt_open_call *call = calls; call < calls + count; call++) {
        for (enum kt_trace_table table = KT_LAUNCHES; table <= KT_EVENTS; table++) {
            uint64_t rows = kt_table_writer_count(b->tables[table]);
            if (call->first[table] > rows || call->count[table] > rows - call->first[table])
                return damaged(err);
        }
        *kt_trace_begin_call(b, call->correlation) = *call;
    }
    return 0;
}

static int apply_launch_counts(struct kt_trace_builder *b, const struct launch_count *counts,
                               size_t count, struct kt_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (kt_trace_ensure_kernel(b, (uint32_t)kt_min(counts[i].kernel, UINT32_MAX), err) < 0)
            return -1;
        b->index.kernels.items[counts[i].kernel].launches = counts[i].launches;
    }
    return 0;
}

static int apply_totals(struct kt_trace_builder *b, const struct totals *totals)
{
    b->untimed = totals->untimed;
    b->unmatched = totals->unmatched;
    b->index.settled = totals->settled;
    b->origin = (struct kt_launch_origin){ .frame = totals->frame,
                                           .scope = totals->scope,
                                           .step = totals->step };
    return 0;
}

int kt_trace_snapshot_apply(struct kt_trace_builder *b, const void *payload, size_t size,
                            struct kt_error *err)
{
    const struct header *header = payload;
    if (!b->adopted || size < sizeof(*header) || header->table >= KT_TRACE_TABLE_COUNT)
        return damaged(err);
    const void *items = header + 1;
    size -= sizeof(*header);
    if (!kt_trace_table(b, header->table, err))
        return -1;
    switch (header->part) {
    case BLOCKS:
        return apply_blocks(b, header->table, items, size / sizeof(struct kt_kept_block), err);
    case ROWS:
        return kt_table_writer_append(b->tables[header->table], items,
                                      size / kt_trace_table_forms[header->table].layout->size, err);
    case CALLS:
        return apply_calls(b, items, size / sizeof(struct kt_open_call), err);
    case LAUNCH_COUNTS:
        return apply_launch_counts(b, items, size / sizeof(struct launch_count), err);
    case TOTALS:
        return size < sizeof(struct totals) ? damaged(err) : apply_totals(b, items);
    default:
        return damaged(err);
    }
}
