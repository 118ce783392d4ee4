/* Restores a launch's memory, runs it, and compares all of that memory with what the application's
 * launch left. `ktrace replay` and every generated project are built from this same code.
 *
 * Memory goes back to its original addresses, so pointers in it need no patching. Only module
 * variables and functions land elsewhere; pointers to them are translated, in the inputs and in the
 * expected outputs alike. */
#ifndef KT_RESTORE_H
#define KT_RESTORE_H

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "common/format/schema.h"
#include "common/util/error.h"
#include "common/util/values.h"

enum kt_region_flag {
    KT_REGION_AS_LOADED = 1,           /* a variable that still had its initial value */
    KT_REGION_POINTS_TO_VARIABLES = 2, /* holds pointers that must be translated */
    KT_REGION_ARRAY = 4,               /* a level of a CUDA array, which has no address */
    KT_REGION_UNUSED = 8,              /* a variable that the kernel's source does not need */
};

struct kt_region {
    uint64_t address, size;     /* in the application */
    enum kt_type type;          /* for reporting a difference */
    const char *before, *after; /* a generated project's files; NULL: zeros, and unchanged */
    const char *variable;       /* its name in the cubin, or NULL */
    unsigned flags;
    const char *label; /* what people call it, or NULL */
};

struct kt_argument {
    const void *value;
    size_t size;
};

struct kt_shape {
    uint32_t grid[3], block[3], shared_bytes;
};

struct kt_replay;
struct kt_gpu_verifier;

struct kt_code {
    const void *image; /* anything that cuModuleLoadData() takes */
    const char *kernel;
    struct kt_shape shape;
    /* Where to look for names that this build spells differently: see common/cuda/symbols.h. */
    const void *names;
    size_t names_size;
    /* In the place of an image: a CUfunction that is linked into this program, and perhaps the code
     * that launches it in a shape of its own. That returns a CUresult. */
    void *function;
    int (*launch)(const struct kt_replay *replay, void **arguments, void *stream);
};

struct kt_replay {
    const char *kernel;
    const void *cubin;
    struct kt_shape shape;
    uint32_t compute_capability;
    const struct kt_limit *limits;
    const struct kt_argument *arguments;
    const struct kt_launch_attribute *launch_attributes;
    const struct kt_function_attribute *function_attributes;
    const struct kt_region *regions;
    const struct kt_code_pointer *code_pointers;
    const struct kt_array_row *arrays;
    const struct kt_texture_row *textures;
    size_t limit_count, argument_count, launch_attribute_count, function_attribute_count,
        region_count, code_pointer_count, array_count, texture_count;

    /* What the application's launch did. */
    int32_t error; /* the CUresult that it failed with, or 0 */
    uint64_t changed_bytes, dropped_bytes;
    const char *no_output; /* why there is nothing to compare with, or NULL */
    const char *doubt;     /* why a difference would prove nothing, or NULL */

    bool move;             /* use one fresh allocation for each region, and patch pointers */
    uint64_t wait;         /* nanoseconds that the kernel may take; 0 for a minute */
    char **argv;           /* to start afresh with if an address is taken; or NULL */
    void (*settled)(void); /* called once there will be no such new start; or NULL */

    /* Experiments. */
    const struct kt_shape *other_shape;
    /* Called with the context current, to put other code in the place of the recorded. */
    int (*choose_code)(const struct kt_replay *replay, int device, struct kt_code *code,
                       struct kt_error *err);
    void *chooser;   /* for choose_code() */
    uint64_t repeat; /* runs; 0 for as many as the verdict needs */
    bool once;       /* under a tool: no further runs after a difference */
    bool time, warm; /* measure the launch; and leave L2 as it is before each sample */
    bool tolerant;   /* floats may be off by atol + rtol * |the application's value| */
    double rtol, atol;
    const struct kt_view *views; /* where a region's own type does not hold */
    size_t view_count;

    /* Fills `data`, and returns 0; or, if all its bytes are alike, leaves it and returns 1 more
     * than their value; or returns -1. */
    int (*read)(const struct kt_replay *replay, size_t region, enum kt_phase moment,
                uint64_t offset, void *data, uint64_t size, struct kt_error *err);
    /* Is shown what each run left in memory; or NULL. */
    void (*saw)(const struct kt_replay *replay, size_t region, uint64_t offset, const void *data,
                uint64_t size);
    void *source; /* for those two */
    /* What it finds right after a run is not downloaded to be compared; or NULL. */
    struct kt_gpu_verifier *checker;
};

enum kt_verdict {
    KT_VERDICT_SAME,
    KT_VERDICT_CLOSE,
    KT_VERDICT_DIFFERS,
    KT_VERDICT_FAULT,
    KT_VERDICT_UNCHECKED
};

struct kt_difference {
    size_t region;
    enum kt_type type;
    uint64_t offset, bytes;            /* of the first byte that differs, and how many do */
    unsigned char expected[8], got[8]; /* the element that holds that byte */
};

#define KT_DIFFERENCES_KEPT 16

struct kt_timing {
    unsigned samples;            /* 0 when nothing was timed */
    double median, lower, upper; /* in microseconds; half the samples lie between the last two */
};

struct kt_report {
    enum kt_verdict verdict;
    char reason[512];
    int32_t error; /* the CUresult that the replay failed with, or 0 */
    uint64_t compared_bytes, differing_bytes, patches;
    size_t moved_regions, differing_regions;
    struct kt_difference differences[KT_DIFFERENCES_KEPT]; /* beyond the tolerance */
    uint64_t close_elements;
    struct kt_difference largest; /* among floats, when there is a tolerance and `bytes` is not 0 */
    double largest_error;
    uint64_t runs, distinct_outputs;
    struct kt_timing time, recorded_time;
};

/* Once in a process, before it has a CUDA context: that would occupy the addresses. */
int kt_replay_run(const struct kt_replay *replay, struct kt_report *report, struct kt_error *err);

uint64_t kt_replay_size(const struct kt_replay *replay); /* of all its regions */
/* Whether it has other code or another shape than was recorded. */
bool kt_replay_is_altered(const struct kt_replay *replay);
const char *kt_verdict_name(enum kt_verdict verdict);
enum kt_exit kt_verdict_exit_code(enum kt_verdict verdict);
/* How many of report->differences describe the first regions that differ. */
size_t kt_report_differences(const struct kt_report *report);
void kt_report_print(const struct kt_replay *replay, const struct kt_report *report);
/* All but its first line. */
void kt_report_print_details(FILE *out, const struct kt_replay *replay,
                             const struct kt_report *report);

#ifdef __cplusplus
}
#endif

#endif
