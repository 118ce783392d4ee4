/* A context's means of taking captures: the sifting kernel, its stream and its tables. Everything
 * is allocated when the context is made, because allocating can wait for the GPU without a
 * deadline. Used by one capture at a time, with the context current. */
#ifndef KT_SCANNER_H
#define KT_SCANNER_H

#include "common/cuda/driver.h"
#include "common/cuda/scan_kernel.h"

#define KT_SIFT_JOBS 65536
#define KT_SIFT_RANGES 262144

/* In pinned memory, where the kernel reads and writes it. */
struct kt_sift_tables {
    struct kt_sift_job jobs[KT_SIFT_JOBS];
    struct kt_sift_result results[KT_SIFT_JOBS];
    struct kt_sift_range ranges[KT_SIFT_RANGES];
    struct kt_sift_hit hits[KT_SIFT_RANGES + 1];
    unsigned char rows[2 * KT_MIB]; /* of an array, on their way out; the widest row fits */
};

struct kt_sifter {
    CUfunction kernel;
    CUstream stream;
    CUevent done;
    bool abandoned; /* work that outlasted its deadline may still be queued */
    struct kt_sift_tables *tables;
    struct kt_sift_arguments arguments;
    /* The caller's note of what it made the ranges from. Setting them makes the version 0. */
    uint64_t ranges_version;
    const void *ranges_module;
    unsigned char *pool;
    CUdeviceptr pool_on_device;
};

/* `pool` is a view of the staging pool, which this registers. The context's end frees the rest. */
int kt_sifter_init(struct kt_sifter *sifter, void *pool, uint64_t pool_size, struct kt_error *err);
/* Makes sure that no abandoned work is left. Call it before touching the tables. */
int kt_sifter_claim(struct kt_sifter *sifter, struct kt_error *err);
/* Later searches are for pointers into the first `count` of tables->ranges. */
int kt_sifter_set_ranges(struct kt_sifter *sifter, size_t count, struct kt_error *err);
/* Forgets the hits so far. */
int kt_sifter_begin_search(struct kt_sifter *sifter, struct kt_error *err);
/* Runs the first `count` of tables->jobs, and waits for their results. */
int kt_sifter_run(struct kt_sifter *sifter, size_t count, bool search, struct kt_error *err);
/* Waits for what was queued on the sifter's stream. */
int kt_sifter_wait(struct kt_sifter *sifter, struct kt_error *err);

#endif
