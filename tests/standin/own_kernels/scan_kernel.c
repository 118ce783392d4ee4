/* The scan kernel of common/cuda/scan_kernel.cu, written again for the CPU. */
#include "common/cuda/scan_kernel.h"

#include <string.h>

#include "tests/standin/standin.h"

static bool search(const struct kt_scan_arguments *a, uint64_t word, uint64_t holder)
{
    uint64_t i = a->range_count - 1;
    while (i && a->ranges[i].start > word)
        i--;
    if (word > (a->ranges[i].end & ~KT_SCAN_VARIABLE))
        return false;
    if (!a->seen[i]) {
        a->seen[i] = 1;
        a->hits[a->seen[a->range_count]++] = (struct kt_scan_hit){ i + 1, holder };
    }
    return a->ranges[i].end & KT_SCAN_VARIABLE;
}

static bool run(const CUlaunchConfig *config, void **arguments)
{
    const struct kt_scan_arguments *a = arguments[0];
    for (unsigned i = 0; i < config->gridDimX; i++) {
        struct kt_scan_job job = a->jobs[i];
        const char *bytes = (const char *)job.address;
        if (!job.size)
            continue;
        if (job.destination) {
            memset((void *)job.destination, 0, kt_round_up(job.size, KT_DIGEST_BLOCK));
            bytes = memcpy((void *)job.destination, bytes, job.size);
        }
        a->results[i] = (struct kt_scan_result){ .digest = kt_digest_of(bytes, job.size) };
        for (uint64_t at = 0, word; a->span && at + sizeof(word) <= job.size; at += sizeof(word)) {
            memcpy(&word, bytes + at, sizeof(word));
            if (word - a->lowest < a->span)
                a->results[i].points_to_variable |= search(a, word, job.address + at);
        }
    }
    return true;
}

const struct standin_kernel standin_sift = { .name = KT_SCAN_KERNEL,
                                             .parameter_count = 1,
                                             .sizes = { sizeof(struct kt_scan_arguments) },
                                             .run = run };
