/* What a replay came to. A report holds no pointers, so it can cross from one process to another,
 * and it can be put into words without the capture. */
#ifndef KT_REPORT_H
#define KT_REPORT_H

#include <stdio.h>

#include "common/format/tensor_place.h"
#include "common/util/error.h"
#include "common/util/values.h"

enum kt_verdict {
    KT_VERDICT_SAME,
    KT_VERDICT_CLOSE,
    KT_VERDICT_DIFFERS,
    KT_VERDICT_FAULT,
    KT_VERDICT_HANG,
    KT_VERDICT_UNCHECKED,
};

static inline bool kt_verdict_is_right(enum kt_verdict verdict)
{
    return verdict == KT_VERDICT_SAME || verdict == KT_VERDICT_CLOSE;
}

/* Why a case of a suite fails or is skipped. It tells more than the verdict does: code that is
 * right can still be too slow, and there are several ways to be unchecked. */
enum kt_cause {
    KT_CAUSE_NONE,
    KT_CAUSE_DIFFERS,
    KT_CAUSE_FAULT,
    KT_CAUSE_HANG,
    KT_CAUSE_SLOWER,
    KT_CAUSE_SIGNATURE,
    KT_CAUSE_SHAPE,
    KT_CAUSE_DAMAGED,
    KT_CAUSE_NOT_IN_BUILD,
    KT_CAUSE_CHANGED_NOTHING,
    KT_CAUSE_VARIES,
    KT_CAUSE_UNCHECKED,
};

/* Whether the build under test has no kernel that fits the case, so that nothing ran. */
static inline bool kt_cause_is_misfit(enum kt_cause cause)
{
    return cause == KT_CAUSE_NOT_IN_BUILD || cause == KT_CAUSE_SIGNATURE;
}

struct kt_difference {
    size_t region;
    enum kt_type type;
    uint64_t offset, bytes;            /* of the first byte that differs, and how many do */
    unsigned char expected[8], got[8]; /* the element that holds that byte */
};

#define KT_DIFFERENCES_KEPT 16
#define KT_TENSORS_KEPT 8

struct kt_differing_tensor {
    char name[sizeof(((struct kt_tensor_row *)0)->name)];
    uint64_t bytes; /* 0 past the end of the list */
};

/* How the memory after one run differs from what the application left. */
struct kt_comparison {
    uint64_t compared_bytes;
    uint64_t differing_bytes; /* beyond the tolerance, as are the next two */
    size_t differing_regions;
    struct kt_difference differences[KT_DIFFERENCES_KEPT]; /* one for each region */
    /* Of the differing bytes, those in the framework's tensors; and of the others, those that only
     * the application's launch changed. */
    uint64_t bytes_in_tensors, unwritten_outside;
    struct kt_differing_tensor tensors[KT_TENSORS_KEPT];
    uint64_t close_elements;      /* differ within the tolerance */
    struct kt_difference largest; /* among floats, under a tolerance; none if `bytes` is 0 */
    double largest_error;
    double largest_excess; /* the same, among the floats that are beyond the tolerance */
    uint64_t fingerprint;  /* of all that differs, so that two runs' outputs can be told apart */
};

struct kt_timing {
    unsigned samples;            /* 0 when nothing was timed */
    double median, lower, upper; /* in microseconds; half the samples lie between the last two */
};

#define KT_VARYING_KEPT 256

/* What only the replay of a recording tells. Operations are named by their index plus 1, or 0. */
struct kt_recording_report {
    uint64_t operations;
    uint64_t left_out_bytes;
    uint64_t freed_bytes; /* no part of the final memory, and not compared */
    uint64_t compared_downloads, differing_downloads;
    uint32_t first_differing_download;
    uint32_t failed; /* it faulted or hung */

    uint64_t swapped_launches, swapped_kernels;
    uint32_t first_difference;       /* the first launch at which other code wrote something else */
    struct kt_difference difference; /* of that launch; no `bytes` if the values are not known */
    struct kt_tensor_place place;

    uint64_t varying_count;
    uint32_t varying[KT_VARYING_KEPT];
};

/* What replay/challenge did to tell right code from lucky code. */
struct kt_challenge_report {
    uint64_t poisoned_bytes, perturbed_bytes;
    char no_poison[200]; /* why outputs that should have been poisoned were not; or empty */
    bool was_asked_to_perturb;
    bool has_oracle; /* the expected values are the recorded code's, on perturbed inputs */
};

struct kt_report {
    enum kt_verdict verdict;
    enum kt_cause cause;
    char reason[512];
    /* The verdict is provisional: see kt_judge_recorded_code(). */
    bool needs_recorded_run;

    /* Of the worst run. */
    int32_t error; /* the CUresult that it failed with, or 0 */
    struct kt_comparison memory;
    char region_names[KT_DIFFERENCES_KEPT][128]; /* for each of the differences */
    struct kt_tensor_place places[KT_DIFFERENCES_KEPT], largest_place; /* of their first bytes */
    uint64_t patches;
    size_t moved_regions;

    uint64_t runs, distinct_outputs;
    struct kt_timing time, recorded_time;

    struct kt_recording_report recording;
    struct kt_challenge_report challenge;

    /* How the replay was made, as far as the words depend on it. */
    bool tolerant, repeated, warm, knows_tensors;
    bool largest_is_recorded; /* the largest error is the recorded code's, though other code ran */
    uint64_t poisoned_bytes;  /* dropped from the capture, which other code may have needed */
};

const char *kt_verdict_name(enum kt_verdict verdict);
enum kt_exit kt_verdict_exit_code(enum kt_verdict verdict);
/* How many of the `differences` describe the first regions that differ. */
size_t kt_comparison_shown(const struct kt_comparison *comparison);

/* Sets the verdict, the cause and the reason. */
void kt_report_conclude(struct kt_report *report, enum kt_verdict verdict, enum kt_cause cause,
                        const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Writes the verdict's line and the details. `changed_bytes` is what the application changed. */
void kt_report_write(FILE *out, const struct kt_report *report, uint64_t changed_bytes);
void kt_report_write_details(FILE *out, const struct kt_report *report);

#endif
