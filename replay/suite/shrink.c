/* A range of chunks is dropped if the result stays the same under each poison, and is otherwise
 * halved. What is dropped stays poisoned in later trials, so the last one proves the whole. */
#include "replay/suite/shrink.h"

#include <stdlib.h>

/* NaN and -1 can vanish in a comparison that a large number does not. A fault could come from the
 * poison itself, and so must also come from zeros. The last is the one that replays use. */
static const unsigned char poisons[] = { 0x00, 0x7b, KT_POISON };

struct search {
    struct kt_bench *bench;
    struct kt_shrinking *notes;
    struct kt_digest *original;
    bool *candidate;
    bool killed_a_worker; /* the trial that is on top of the stack */
    size_t *twin;         /* the index of the same chunk's digest after the launch */
};

static void list_candidates(struct search *s)
{
    const struct kt_capture *capture = s->bench->study.capture;
    KT_EACH (buffer, capture->buffers)
        for (uint64_t i = 0; i < kt_chunk_count(buffer->size); i++) {
            size_t before = buffer->before + i,
                   after = buffer->after == KT_ABSENT ? before : buffer->after + i;
            s->twin[before] = after;
            s->candidate[before] = buffer->memory != KT_MEMORY_VARIABLE &&
                                   kt_digest_equal(s->original[before], s->original[after]);
        }
    /* Poison in place of a pointer would make a fault of its own. */
    KT_EACH (buffer, capture->buffers) {
        const struct kt_buffer *holder =
            buffer->reason == KT_REASON_POINTER ? &capture->buffers.items[buffer->from] : NULL;
        if (s->notes->error && holder && buffer->from_offset < holder->size)
            s->candidate[holder->before + buffer->from_offset / KT_CHUNK_SIZE] = false;
    }
}

static void put_digests(const struct search *s, struct kt_shrink_range trial)
{
    struct kt_digest *digests = kt_capture_file_digests(s->bench->file);
    for (size_t i = 0; i < s->notes->digest_count; i++)
        if (s->candidate[i])
            digests[i] = digests[s->twin[i]] =
                s->notes->dropped[i] || (i >= trial.first && i < trial.end) ? KT_DROPPED
                                                                            : s->original[i];
}

/* Narrows it to its candidates, and says whether it has any. */
static bool narrow(const struct search *s, struct kt_shrink_range *range)
{
    while (range->first < range->end && !s->candidate[range->first])
        range->first++;
    while (range->first < range->end && !s->candidate[range->end - 1])
        range->end--;
    return range->first < range->end;
}

static void end_trial(const struct search *s, bool same)
{
    struct kt_shrinking *n = s->notes;
    n->in_flight = false;
    if (same && ++n->poison < KT_COUNT(poisons))
        return;
    struct kt_shrink_range range = n->stack[--n->depth];
    size_t middle = range.first + (range.end - range.first) / 2;
    n->poison = !n->error;
    for (size_t i = range.first; same && i < range.end; i++)
        if (s->candidate[i])
            n->dropped[i] = n->dropped[s->twin[i]] = true;
    if (!same && middle > range.first) {
        n->stack[n->depth++] = (struct kt_shrink_range){ middle, range.end };
        n->stack[n->depth++] = (struct kt_shrink_range){ range.first, middle };
    }
}

static bool is_unchanged(const struct search *s, const struct kt_report *report)
{
    return report->error == s->notes->error && !report->differing_bytes;
}

/* The launch must first do again what it did. Returns 1 if that has spoilt the context. */
static int start(struct search *s, uint64_t time_limit, struct kt_error *err)
{
    struct kt_shrinking *n = s->notes;
    struct kt_bench *b = s->bench;
    struct kt_report report;
    uint64_t began = kt_steady_clock();
    n->started = true;
    if (b->plan.replay.no_output && b->study.capture->info.outcome != KT_OUTCOME_FAULTED)
        return kt_fail_unavailable(err, "%s", b->plan.replay.no_output);
    if (kt_bench_run(b, &b->machine.recorded, &report, err) < 0)
        return -1;
    n->error = b->plan.replay.error;
    kt_machine_judge(&b->machine, &report);
    if (!is_unchanged(s, &report))
        return kt_fail_unavailable(err, "its replay is not the same to begin with (%s: %s)",
                                   kt_verdict_name(report.verdict), report.reason);
    n->wait = KT_SECOND + 10 * (kt_steady_clock() - began);
    n->deadline = kt_steady_clock() + time_limit;
    n->poison = !n->error;
    n->stack[n->depth++] = (struct kt_shrink_range){ 0, n->digest_count };
    return n->error != 0;
}

/* Returns 1 to go on in a new worker. */
static int go_on(struct search *s, struct kt_error *err)
{
    struct kt_shrinking *n = s->notes;
    struct kt_bench *b = s->bench;
    list_candidates(s);
    if (s->killed_a_worker)
        end_trial(s, false);
    b->plan.replay.wait = n->wait;
    while (n->depth && !(n->out_of_time = kt_steady_clock() > n->deadline)) {
        struct kt_report report;
        if (!narrow(s, &n->stack[n->depth - 1])) {
            n->depth--;
            continue;
        }
        put_digests(s, n->stack[n->depth - 1]);
        kt_capture_file_set_poison(b->file, poisons[n->poison]);
        n->in_flight = true;
        if (kt_bench_run(b, &b->machine.recorded, &report, err) < 0)
            return -1;
        end_trial(s, is_unchanged(s, &report));
        if (report.error)
            return 1;
    }
    return 0;
}

static int shrink(struct search *s, uint64_t time_limit, struct kt_error *err)
{
    const struct kt_capture *capture = s->bench->study.capture;
    size_t count = s->notes->digest_count = capture->digests.count;
    if (count > KT_SHRINK_CHUNK_LIMIT)
        return kt_fail_unavailable(err, "it has more than %zu chunks", KT_SHRINK_CHUNK_LIMIT);
    if (!(s->original = calloc(count, sizeof(*s->original))) ||
        !(s->candidate = calloc(count, sizeof(bool))) || !(s->twin = calloc(count, sizeof(size_t))))
        return kt_no_memory(err);
    memcpy(s->original, capture->digests.items, count * sizeof(*s->original));
    if (!s->notes->started)
        memset(s->notes->dropped, 0, count);
    if (kt_bench_mount(s->bench, err) < 0 || kt_bench_load_recorded(s->bench, err) < 0)
        return -1;
    s->bench->machine.stops_at_a_difference = true;
    int status = s->notes->started ? 0 : start(s, time_limit, err);
    return status ? status : go_on(s, err);
}

enum kt_step kt_shrink_work(void *time_limit, struct kt_bench *bench,
                            struct kt_outcome_sheet *sheet)
{
    struct search s = { .bench = bench, .notes = (struct kt_shrinking *)sheet->notes };
    struct kt_error err;
    s.killed_a_worker = s.notes->in_flight;
    s.notes->in_flight = false;
    /* A death is the result of a trial, if there was one. Any other would only come again. */
    int status = sheet->death && !s.killed_a_worker
                     ? kt_fail_unavailable(&err, "its replay ended the process")
                     : kt_bench_read(bench, sheet->index, &err);
    sheet->death = 0;
    if (status == 0)
        status = kt_bench_suits(bench) ? shrink(&s, *(const uint64_t *)time_limit, &err) : 1;
    free(s.original);
    free(s.candidate);
    free(s.twin);
    if (status < 0)
        s.notes->refusal = err;
    return status > 0 ? KT_STEP_AGAIN : status < 0 ? KT_STEP_DONE_LAST : KT_STEP_DONE;
}
