/* The watch kernel of tracer/modes/watch_kernel.cu, written again for the CPU. */
#include "tracer/modes/watch_kernel.h"

#include "tests/standin/standin.h"

static bool run(const CUlaunchConfig *config, void **arguments)
{
    const struct kt_watch_arguments *a = arguments[0];
    for (const struct kt_watch_range *r = a->ranges; r < a->ranges + a->range_count; r++)
        for (uint64_t at = 0; at < r->size; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, (const char *)r->address + at, kt_min(sizeof(word), r->size - at));
            if (a->job == KT_WATCH_SHADOW)
                *(uint64_t *)(r->other + at) = word;
            else if (kt_watch_has_special(word, r->type))
                kt_watch_judge(a, r, r->address + at, word, *(uint64_t *)(r->other + at),
                               a->result);
        }
    if (a->report) {
        *a->report = *a->result;
        *a->result = (struct kt_watch_result){ 0 };
    }
    return true;
}

const struct standin_kernel standin_probe = { .name = KT_WATCH_KERNEL,
                                              .parameter_count = 1,
                                              .sizes = { sizeof(struct kt_watch_arguments) },
                                              .run = run };
