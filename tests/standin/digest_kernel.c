/* The digest kernel of tracer/modes/digest_kernel.cu, written again for the CPU. */
#include "tracer/modes/digest_kernel.h"

#include "tests/standin/standin.h"

static bool run(const CUlaunchConfig *config, void **arguments)
{
    const struct kt_digest_arguments *a = arguments[0];
    for (const struct kt_digest_range *r = a->ranges; r < a->ranges + a->range_count; r++)
        for (uint64_t at = 0; at < r->size; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, (const char *)r->address + at, kt_min(sizeof(word), r->size - at));
            a->result->sums[a->slot] += kt_digest_term(word, r->position + at);
        }
    if (a->report) {
        *a->report = *a->result;
        *a->result = (struct kt_digest_result){ 0 };
    }
    return true;
}

const struct standin_kernel standin_digest = { .name = KT_DIGEST_KERNEL,
                                               .parameter_count = 1,
                                               .sizes = { sizeof(struct kt_digest_arguments) },
                                               .run = run };
