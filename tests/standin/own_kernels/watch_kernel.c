/* The watch kernel of tracer/watch/watch_kernel.cu, written again for the CPU. */
#include "tracer/watch/watch_kernel.h"

#include "tests/standin/standin.h"

static uint64_t load(uint64_t address, uint64_t room)
{
    uint64_t word = 0;
    if (room >= sizeof(word))
        return *(const uint64_t *)address;
    memcpy(&word, (const void *)address, room);
    return word;
}

static void visit(const struct kt_watch_arguments *a, const struct kt_watch_range *r,
                  struct kt_watch_tally *tally)
{
    for (uint64_t at = 0; at < r->size; at += sizeof(uint64_t)) {
        uint64_t word = load(r->address + at, r->size - at);
        if (a->job == KT_WATCH_SUM_BEFORE)
            a->result->summary.change += kt_watch_term(word, r->address + at);
        else if (a->job == KT_WATCH_SUM_AFTER)
            a->result->summary.change -= kt_watch_term(word, r->address + at);
        else if (kt_watch_is_of_interest(a->job, r, word))
            kt_watch_judge(a->job, r, at, word, load(r->other + at, r->size - at), tally);
    }
    for (size_t i = 0; i < KT_SPECIAL_COUNT; i++)
        a->result->summary.tallied |= tally->count[i];
}

static bool run(const CUlaunchConfig *config, void **arguments)
{
    const struct kt_watch_arguments *a = arguments[0];
    for (size_t i = 0; i < a->range_count; i++) {
        const struct kt_watch_range *r = &a->ranges[i];
        if (a->job == KT_WATCH_SHADOW)
            memcpy((void *)r->other, (const void *)r->address, r->size);
        else
            visit(a, r, &a->result->tallies[a->first_tally + i]);
    }
    if (a->report) {
        size_t tallies = a->result->summary.tallied ? a->first_tally + a->range_count : 0;
        size_t size = sizeof(struct kt_watch_summary) + tallies * sizeof(struct kt_watch_tally);
        memcpy(a->report, a->result, size);
        memset(a->result, 0, size);
    }
    return true;
}

const struct standin_kernel standin_probe = { .name = KT_WATCH_KERNEL,
                                              .parameter_count = 1,
                                              .sizes = { sizeof(struct kt_watch_arguments) },
                                              .run = run };
