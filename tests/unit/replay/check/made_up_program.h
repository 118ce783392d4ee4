/* Makes up a CUDA program. Each call gives the rows that a recording would have for it and, apart
 * from those, a step in a graph of what CUDA guarantees. The graph is built from the calls and the
 * rules of CUDA's documentation. It never looks at the rows' flags or branches. */
#ifndef MADE_UP_PROGRAM_H
#define MADE_UP_PROGRAM_H

#include "common/format/schema.h"
#include "tests/unit/unit.h"

#define STEP_LIMIT 128
#define ROW_LIMIT 512
#define NODE_LIMIT 7
#define EVENT_COUNT 3
#define GRAPH_EVENT ((uint64_t)1 << 63)
#define NO_STEP 0 /* step 0 is the start of the program, which is before everything */

enum { NO_STREAM, LEGACY, BLOCKING_A, BLOCKING_B, NON_BLOCKING_A, NON_BLOCKING_B, STREAM_END };

struct step {
    bool after[STEP_LIMIT]; /* the steps that end before this one starts, by any path */
    size_t primary;         /* the launch that it may overlap all the same, or NO_STEP */
    bool may_lack_primary;  /* it has other edges too, and a recording then does not tell */
    size_t awaited;         /* from this many rows on the host has waited for it; or 0 */
    bool is_launch, forbids_dependent;
};

static struct program {
    struct kt_operation_row rows[ROW_LIMIT];
    size_t step_of[ROW_LIMIT]; /* NO_STEP if it was refused, or only stands for a graph's edge */
    /* What a checker learns of a row's launch from its accesses. */
    uint32_t signals_stream[ROW_LIMIT];
    bool signals_host[ROW_LIMIT];
    struct step steps[STEP_LIMIT];
    size_t row_count, step_count;

    size_t tails[STREAM_END];
    struct {
        size_t step;
        uint64_t number;
        bool is_in_graph;
    } events[EVENT_COUNT];
} program;

/* ---- What CUDA guarantees ---- */

static inline bool is_blocking(uint32_t stream)
{
    return stream == BLOCKING_A || stream == BLOCKING_B;
}

/* Every edge into a step is added before any edge out of it, so this keeps the closure whole. */
static inline void add_edge(size_t from, size_t to)
{
    program.steps[to].after[from] = true;
    for (size_t i = 0; i < from; i++)
        program.steps[to].after[i] |= program.steps[from].after[i];
}

static inline void add_edges_from_all(size_t to)
{
    for (size_t from = 0; from < to; from++)
        program.steps[to].after[from] = true;
}

static inline size_t new_step(void)
{
    size_t step = program.step_count++;
    REQUIRE(step < STEP_LIMIT);
    for (size_t i = 0; i < step; i++)
        program.steps[step].after[i] = program.steps[i].awaited;
    return step;
}

static inline void host_waits_for(size_t step, bool itself_too)
{
    for (size_t i = 0; i <= step; i++)
        if (!program.steps[i].awaited && (i == step ? itself_too : program.steps[step].after[i]))
            program.steps[i].awaited = program.row_count;
}

static inline size_t queue(uint32_t stream, bool is_dependent)
{
    size_t step = new_step(), tail = program.tails[stream];
    for (uint32_t other = LEGACY; other < STREAM_END; other++)
        if ((stream == LEGACY && is_blocking(other)) || (other == LEGACY && is_blocking(stream)))
            add_edge(program.tails[other], step);
    if (is_dependent && program.steps[tail].is_launch && !program.steps[step].after[tail])
        program.steps[step].primary = tail;
    add_edge(tail, step);
    program.tails[stream] = step;
    return step;
}

/* ---- What the tracer records ---- */

static inline struct kt_operation_row *add_row(uint32_t kind, uint32_t stream, uint32_t branch,
                                               size_t step)
{
    REQUIRE(program.row_count < ROW_LIMIT);
    struct kt_operation_row *row = &program.rows[program.row_count];
    *row = (struct kt_operation_row){
        .kind = kind, .stream = stream, .branch = branch, .order = KT_ORDER_KNOWN
    };
    if (!branch && stream == LEGACY)
        row->order |= KT_ORDER_LEGACY_STREAM;
    if (!branch && is_blocking(stream))
        row->order |= KT_ORDER_BLOCKING_STREAM;
    program.step_of[program.row_count++] = step;
    program.steps[step].is_launch = step && kind == KT_OPERATION_LAUNCH;
    return row;
}

/* ---- The calls ---- */

static inline void call_launch(uint32_t stream)
{
    add_row(KT_OPERATION_LAUNCH, stream, 0, queue(stream, false));
}

static inline void call_dependent_launch(uint32_t stream)
{
    if (!program.steps[program.tails[stream]].forbids_dependent)
        add_row(KT_OPERATION_LAUNCH, stream, 0, queue(stream, true))->order |=
            KT_ORDER_STARTS_EARLY;
}

static inline void call_other_work(uint32_t stream)
{
    static const uint32_t kinds[] = { KT_OPERATION_COPY,   KT_OPERATION_MEMSET,
                                      KT_OPERATION_UPLOAD, KT_OPERATION_DOWNLOAD,
                                      KT_OPERATION_ALLOC,  KT_OPERATION_HOST_FUNCTION,
                                      KT_OPERATION_FREE };
    uint32_t kind = kinds[unit_below(KT_COUNT(kinds))];
    struct kt_operation_row *row = add_row(kind, stream, 0, queue(stream, false));
    row->transfer.value = unit_random(); /* a memset's pattern is no event */
    if (kind == KT_OPERATION_UPLOAD || kind == KT_OPERATION_DOWNLOAD)
        row->order |= KT_ORDER_PINNED;
}

static inline void call_download_or_sync(uint32_t stream)
{
    size_t step = queue(stream, false);
    add_row(unit_below(2) ? KT_OPERATION_DOWNLOAD : KT_OPERATION_SYNC, stream, 0, step)->order |=
        KT_ORDER_HOST_WAITS;
    host_waits_for(step, true);
}

static inline void call_pageable_upload(uint32_t stream)
{
    size_t step = queue(stream, false);
    add_row(KT_OPERATION_UPLOAD, stream, 0, step)->order |= KT_ORDER_HOST_WAITS_FIRST;
    host_waits_for(step, false);
}

static inline void call_without_stream(uint32_t stream)
{
    static const uint32_t kinds[] = { KT_OPERATION_ALLOC, KT_OPERATION_FREE, KT_OPERATION_SYNC };
    size_t step = new_step();
    struct kt_operation_row *row = add_row(kinds[unit_below(3)], NO_STREAM, 0, step);
    (void)stream;
    if (row->kind != KT_OPERATION_ALLOC) {
        row->order |= KT_ORDER_ALL_STREAMS;
        add_edges_from_all(step);
    }
    host_waits_for(step, true);
}

/* The row of a record by a graph does not tell which of the graph's work it covers. */
static inline void call_record(uint32_t stream)
{
    size_t event = unit_below(EVENT_COUNT), step = queue(stream, false);
    struct kt_operation_row *row = add_row(KT_OPERATION_RECORD, stream, 0, step);
    row->transfer.value = 0x1000 + event;
    row->transfer.source = program.events[event].number = 100 + step;
    row->graph_node = program.events[event].is_in_graph = !unit_below(12);
    program.events[event].step = step;
}

/* A wait for something that the recording does not tell counts as one for all earlier work. */
static inline void await_event(struct kt_operation_row *row, size_t step)
{
    size_t event = unit_below(EVENT_COUNT);
    bool is_told = unit_below(12);
    row->transfer.value = 0x1000 + event;
    row->transfer.source = is_told ? program.events[event].number : 0;
    if (program.events[event].step && (!is_told || program.events[event].is_in_graph))
        add_edges_from_all(step);
    else
        add_edge(program.events[event].step, step);
}

static inline void call_wait(uint32_t stream)
{
    size_t step = queue(stream, false);
    struct kt_operation_row *row = add_row(KT_OPERATION_WAIT, stream, 0, step);
    if (unit_below(16)) {
        await_event(row, step);
        return;
    }
    row->transfer.address = 0x7000; /* cuStreamWaitValue32() */
    row->transfer.value = unit_below(2) ? unit_below(2) : 0x1000;
    row->transfer.source = program.events[0].number;
    add_edges_from_all(step);
}

static inline void call_event_sync(uint32_t stream)
{
    size_t step = new_step();
    struct kt_operation_row *row = add_row(KT_OPERATION_SYNC, NO_STREAM, 0, step);
    (void)stream;
    row->order |= KT_ORDER_HOST_WAITS;
    await_event(row, step);
    host_waits_for(step, true);
}

static inline void call_refused(uint32_t stream)
{
    uint32_t kind = (uint32_t)unit_below(KT_OPERATION_HOST_FUNCTION + 1);
    struct kt_operation_row *row = add_row(kind, stream, 0, NO_STEP);
    row->status = 1;
    row->order |= (uint32_t)KT_ORDER_HOST_WAITS << unit_below(4);
    row->transfer = (struct kt_transfer){ .value = 0x1000 + unit_below(EVENT_COUNT), .source = 99 };
}

/* A launch that signals through a flag, to another stream's work or to the host. */
static inline void call_signalling_launch(uint32_t stream)
{
    uint32_t other = BLOCKING_A + (uint32_t)unit_below(STREAM_END - BLOCKING_A);
    call_launch(stream);
    if (stream == LEGACY || other == stream || !program.tails[other]) {
        program.signals_host[program.row_count - 1] = true;
        host_waits_for(program.tails[stream], true);
        return;
    }
    size_t meeting = new_step();
    add_edge(program.tails[stream], meeting);
    add_edge(program.tails[other], meeting);
    program.tails[stream] = program.tails[other] = meeting;
    program.steps[meeting].forbids_dependent = true;
    program.signals_stream[program.row_count - 1] = other;
}

/* The end of a node, or the start of its graph, as tracer/graphs/branches.h records it. */
struct mark {
    size_t step;
    uint32_t branch, number;
    bool is_continued, is_awaited;
};

static inline void add_mark_row(uint32_t kind, uint32_t stream, uint32_t branch, uint32_t number)
{
    add_row(kind, stream, branch, NO_STEP)->transfer =
        (struct kt_transfer){ .value = GRAPH_EVENT | (uint64_t)stream << 32 | number,
                              .source = number };
}

static inline void add_node(uint32_t stream, struct mark *marks, uint32_t node, uint32_t *branches)
{
    bool needs[NODE_LIMIT + 1] = { true };
    struct mark *own = &marks[node], *continued = NULL;
    for (uint32_t i = 1; i < node; i++) {
        needs[i] = !unit_below(3);
        needs[0] &= !needs[i];
        if (needs[i] && !marks[i].is_continued)
            continued = &marks[i];
    }
    *own = (struct mark){ .step = new_step(), .number = node + 1 };
    if (continued) {
        continued->is_continued = true;
        own->branch = continued->branch;
    } else if (node > 1) {
        own->branch = ++*branches;
    }

    struct step *step = &program.steps[own->step];
    for (uint32_t i = 0; i < node; i++) {
        marks[i].is_awaited |= needs[i];
        if (needs[i] && &marks[i] != continued)
            add_edge(marks[i].step, own->step);
        if (needs[i] && marks[i].branch != own->branch) {
            add_mark_row(KT_OPERATION_WAIT, stream, own->branch, marks[i].number);
            step->may_lack_primary = true;
        }
    }
    uint32_t kind = unit_below(4) ? KT_OPERATION_LAUNCH : KT_OPERATION_MEMSET;
    struct kt_operation_row *row = add_row(kind, stream, own->branch, own->step);
    row->graph_node = node;
    if (continued && step->is_launch && program.steps[continued->step].is_launch && unit_below(2)) {
        row->order |= KT_ORDER_STARTS_EARLY;
        step->primary = step->after[continued->step] ? NO_STEP : continued->step;
    }
    if (continued)
        add_edge(continued->step, own->step);
    add_mark_row(KT_OPERATION_RECORD, stream, own->branch, own->number);
}

static inline void call_graph_launch(uint32_t stream)
{
    struct mark marks[NODE_LIMIT + 1] = { { .step = queue(stream, false), .number = 1 } };
    uint32_t count = 1 + (uint32_t)unit_below(NODE_LIMIT), branches = 0;
    if (!unit_below(10)) { /* it last ran on another stream, and the recording does not tell when */
        add_mark_row(KT_OPERATION_WAIT, stream, 0, 0);
        add_edges_from_all(marks[0].step);
    }
    add_mark_row(KT_OPERATION_RECORD, stream, 0, marks[0].number);
    for (uint32_t node = 1; node <= count; node++)
        add_node(stream, marks, node, &branches);
    size_t end = queue(stream, false);
    for (uint32_t node = 1; node <= count; node++) {
        add_edge(marks[node].step, end);
        if (!marks[node].is_awaited && marks[node].branch)
            add_mark_row(KT_OPERATION_WAIT, stream, 0, marks[node].number);
    }
    /* CUDA does not say whether a launch may overlap the graph before it. */
    program.steps[end].forbids_dependent = true;
}

/* Each program has its own mix of calls and streams, so that some have no waits that would hide
 * what a rarer rule does. */
static inline void make_up_program(bool has_signals)
{
    static void (*const calls[])(uint32_t) = {
        call_launch,
        call_dependent_launch,
        call_other_work,
        call_record,
        call_wait,
        call_graph_launch,
        call_refused,
        call_event_sync,
        call_pageable_upload,
        call_download_or_sync,
        call_without_stream,
        call_signalling_launch,
    };
    uint64_t weights[KT_COUNT(calls)], total = 0;
    uint32_t first_stream = LEGACY + (uint32_t)unit_below(2);
    for (size_t i = 0; i < KT_COUNT(calls); i++)
        total += weights[i] = !i + unit_below(i < 5 ? 8 : 2);
    total -= has_signals ? 0 : weights[KT_COUNT(calls) - 1];
    memset(&program, 0, sizeof(program));
    program.step_count = 1;
    for (size_t i = 0; i < EVENT_COUNT; i++)
        program.events[i].number = unit_below(2) * (1 + i); /* of a record before the recording */
    for (uint64_t steps = 4 + unit_below(60); program.step_count < steps;) {
        size_t call = 0;
        for (uint64_t pick = unit_below(total); pick >= weights[call]; call++)
            pick -= weights[call];
        calls[call](first_stream + (uint32_t)unit_below(STREAM_END - first_stream));
    }
}

/* Whether the operation of one row ends before that of a later row starts. */
static inline bool is_ordered(size_t earlier, size_t later)
{
    return program.steps[program.step_of[later]].after[program.step_of[earlier]];
}

/* Whether the operation of a row is the primary of a later one. */
static inline bool is_primary(size_t earlier, size_t later)
{
    size_t primary = program.steps[program.step_of[later]].primary;
    return primary && primary == program.step_of[earlier];
}

#endif
