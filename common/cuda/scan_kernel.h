/* The arguments and results of the scan kernel, which digests chunks of GPU memory, finds
 * pointers in them and copies them out. Both the host and scan_kernel.cu compile this file. */
#ifndef KT_SCAN_KERNEL_H
#define KT_SCAN_KERNEL_H

#include "common/util/digest.h"

#define KT_SCAN_KERNEL "ktrace_sift"
#define KT_SCAN_THREADS 256

/* A job is one chunk, and one block of threads does it. */
struct kt_scan_job {
    uint64_t address;
    uint64_t size;        /* 0: do nothing */
    uint64_t destination; /* where to copy it, padded with zeros like its digest; or 0 */
};

struct kt_scan_result {
    struct kt_digest digest;
    uint64_t points_to_variable;
};

/* Ranges are sorted and do not overlap. A word from `start` up to and including `end` points into
 * one, unless the next range starts there. */
struct kt_scan_range {
    uint64_t start, end;
};
#define KT_SCAN_VARIABLE ((uint64_t)1 << 63) /* in `end`: a variable of the launched module */

/* The first pointer that was found into a range. */
struct kt_scan_hit {
    uint64_t range;  /* its index plus 1 */
    uint64_t holder; /* the address of the word */
};

struct kt_scan_arguments {
    const struct kt_scan_job *jobs;
    struct kt_scan_result *results;
    const struct kt_scan_range *ranges;
    uint32_t *seen; /* a flag for each range, and then the number of hits */
    struct kt_scan_hit *hits;
    uint64_t range_count;
    uint64_t lowest, span; /* of all ranges together; a span of 0 turns the search off */
    /* XXH3's secret, as the words at the byte offsets 0, 121, 11 and 117. */
    uint64_t secret[24], last_stripe_key[8], low_key[8], high_key[8];
    /* These are constants too. The driver would allocate a page for a __constant__ variable, which
     * the application's modules would then share, and that would move its later allocations. */
    uint64_t initial_accumulators[8];
};

const void *kt_scan_image(void); /* for cuModuleLoadData() */
/* Fills in XXH3's initial accumulators, its secret, and the keys that are derived from it. */
void kt_scan_set_keys(struct kt_scan_arguments *arguments);

#endif
