/* A range of chunks is dropped if the result stays the same under each poison, and is otherwise
 * halved. What is dropped stays poisoned in later trials, so the last trial proves the whole. */
#include "replay/suite/shrink.h"

#include <stdlib.h>

#include "common/read/inspector.h"

/* NaN and -1 can vanish in a comparison that a large number does not, so there are two poisons. A
 * fault could come from the poison itself, so a captured fault must also come with zeros. The last
 * value is the one that replays use. */
static const unsigned char poisons[] = { 0x00, 0x7b, KT_POISON };

struct search {
    struct kt_supervisor *supervisor;
    size_t index;
    const struct kt_capture *capture;
    int32_t error; /* the fault to keep, or 0 */
    uint64_t timeout, deadline;
    /* For each digest. */
    bool *candidate; /* it is of an input chunk that the launch left unchanged */
    size_t *twin;    /* the index of the same chunk's digest after the launch */
    bool *trial;
    struct kt_shrink_result *result;
};

static void list_candidates(struct search *s)
{
    const struct kt_capture *capture = s->capture;
    KT_EACH (buffer, capture->buffers)
        for (uint64_t i = 0; i < kt_chunk_count(buffer->size); i++) {
            size_t before = buffer->before + i,
                   after = buffer->after == KT_ABSENT ? before : buffer->after + i;
            s->twin[before] = after;
            s->candidate[before] =
                buffer->memory != KT_MEMORY_VARIABLE &&
                kt_digest_equal(capture->digests.items[before], capture->digests.items[after]);
        }
    /* Poison in the place of a pointer would make a fault of its own. */
    KT_EACH (buffer, capture->buffers) {
        const struct kt_buffer *holder =
            buffer->reason == KT_REASON_POINTER ? &capture->buffers.items[buffer->from] : NULL;
        if (s->error && holder && buffer->from_offset < holder->size)
            s->candidate[holder->before + buffer->from_offset / KT_CHUNK_SIZE] = false;
    }
}

static bool is_unchanged(const struct search *s, const struct kt_report *report)
{
    return report->error == s->error && !report->memory.differing_bytes;
}

static bool has_stopped(const struct search *s)
{
    return s->result->out_of_time || s->result->refusal.message[0];
}

/* Sets *needed unless the result is the same with s->trial's chunks under every poison. */
static int try_poisons(struct search *s, bool *needed, struct kt_error *err)
{
    struct kt_trial trial = { .dropped = s->trial,
                              .digest_count = s->result->digest_count,
                              .timeout = s->timeout };
    *needed = true;
    for (size_t i = s->error ? 0 : 1; i < KT_COUNT(poisons); i++) {
        struct kt_reply reply;
        bool died;
        if ((s->result->out_of_time = kt_steady_clock() > s->deadline))
            return 0;
        trial.poison = poisons[i];
        if (kt_supervisor_try_without(s->supervisor, s->index, &trial, &reply, &died, err) < 0)
            return -1;
        if (reply.status == KT_REPLY_FAILED)
            s->result->refusal = reply.error;
        if (died || reply.status == KT_REPLY_FAILED || !is_unchanged(s, &reply.report))
            return 0;
    }
    *needed = false;
    return 0;
}

/* Drops what it can among the digests from `first` up to `end`. */
static int search_range(struct search *s, size_t first, size_t end, struct kt_error *err)
{
    size_t count = s->result->digest_count;
    bool needed;
    while (first < end && !s->candidate[first])
        first++;
    while (first < end && !s->candidate[end - 1])
        end--;
    if (first == end || has_stopped(s))
        return 0;
    memcpy(s->trial, s->result->dropped, count * sizeof(*s->trial));
    for (size_t i = first; i < end; i++)
        if (s->candidate[i])
            s->trial[i] = s->trial[s->twin[i]] = true;
    if (try_poisons(s, &needed, err) < 0)
        return -1;
    if (!needed)
        memcpy(s->result->dropped, s->trial, count * sizeof(*s->trial));
    size_t middle = first + (end - first) / 2;
    if (!needed || middle == first)
        return 0;
    return search_range(s, first, middle, err) < 0 ? -1 : search_range(s, middle, end, err);
}

/* The launch must first do again what it did. That also tells how long a trial may take. */
static int replay_whole(struct search *s, struct kt_error *err)
{
    struct kt_judge_options options = { .once = true, .timeout = KT_DEFAULT_TIMEOUT };
    struct kt_error *refusal = &s->result->refusal;
    struct kt_reply reply;
    bool died;
    if (kt_supervisor_judge(s->supervisor, s->index, &options, &reply, &died, err) < 0)
        return -1;
    if (died)
        kt_error_set(refusal, KT_EXIT_UNAVAILABLE, "its replay ended the process");
    else if (reply.status == KT_REPLY_FAILED)
        *refusal = reply.error;
    else if (!is_unchanged(s, &reply.report))
        kt_error_set(refusal, KT_EXIT_UNAVAILABLE,
                     "its replay is not the same to begin with (%s: %s)",
                     kt_verdict_name(reply.report.verdict), reply.report.reason);
    s->timeout = KT_SECOND + (uint64_t)(10 * reply.seconds * (double)KT_SECOND);
    return 0;
}

static int shrink(struct search *s, const struct kt_inspector *inspector, uint64_t time_limit,
                  struct kt_error *err)
{
    struct kt_shrink_result *result = s->result;
    size_t count = result->digest_count = inspector->capture->digests.count;
    s->capture = inspector->capture;
    s->error = s->capture->info.error;
    if (inspector->no_output[0] && s->capture->info.outcome != KT_OUTCOME_FAULTED) {
        kt_error_set(&result->refusal, KT_EXIT_UNAVAILABLE, "%s", inspector->no_output);
        return 0;
    }
    if (!(result->dropped = calloc(count + 1, sizeof(bool))) ||
        !(s->trial = calloc(count + 1, sizeof(bool))) ||
        !(s->candidate = calloc(count + 1, sizeof(bool))) ||
        !(s->twin = calloc(count + 1, sizeof(size_t))))
        return kt_no_memory(err);
    if (replay_whole(s, err) < 0)
        return -1;
    s->deadline = kt_steady_clock() + time_limit;
    list_candidates(s);
    return search_range(s, 0, count, err);
}

int kt_shrink(struct kt_supervisor *supervisor, const struct kt_group *group, size_t index,
              uint64_t time_limit, struct kt_shrink_result *result, struct kt_error *err)
{
    struct search s = { .supervisor = supervisor, .index = index, .result = result };
    struct kt_inspector inspector = { 0 };
    struct kt_capture_file *file = NULL;
    struct kt_error damage;
    int status = 0;
    *result = (struct kt_shrink_result){ 0 };
    if (kt_group_open(group, index, &file, &damage) < 0 ||
        kt_inspector_open(&inspector, file, 0, &damage) < 0)
        result->refusal = damage;
    else if (kt_capture_is_recording(inspector.capture))
        kt_error_set(&result->refusal, KT_EXIT_BAD_INPUT,
                     "it is a recording; name one of its launches as RUN:ID");
    else
        status = shrink(&s, &inspector, time_limit, err);
    if (result->refusal.message[0])
        result->digest_count = 0;
    kt_inspector_close(&inspector);
    free(s.trial);
    free(s.candidate);
    free(s.twin);
    return status;
}
