/* A context's means of taking captures: the sifting kernel, its stream and its tables. Everything
 * is allocated when the context is made, because allocating can wait for the GPU without a
 * deadline. Used by one capture at a time, with the context current. */
#ifndef KT_SCANNER_H
#define KT_SCANNER_H

#include "common/cuda/driver.h"
#include "common/cuda/scan_kernel.h"

#define KT_SCAN_JOBS 65536
#define KT_SCAN_RANGES 262144

/* In pinned memory, where the kernel reads and writes it. */
struct kt_scan_tables {
    struct kt_scan_job jobs[KT_SCAN_JOBS];
    struct kt_scan_result results[KT_SCAN_JOBS];
    struct kt_scan_range ranges[KT_SCAN_RANGES];
    struct kt_scan_hit hits[KT_SCAN_RANGES + 1];
    unsigned char rows[2 * KT_MIB]; /* of an array, on their way out; the widest row fits */
};

struct kt_scanner {
    CUfunction kernel;
    CUstream stream;
    CUevent done;
    bool abandoned; /* work that outlasted its deadline may still be queued */
    struct kt_scan_tables *tables;
    struct kt_scan_arguments arguments;
    /* The caller's note of what it made the ranges from. Setting them makes the version 0. */
    uint64_t ranges_version;
    const void *ranges_module;
    unsigned char *pool;
    CUdeviceptr pool_on_device;
};

/* `pool` is a view of the staging pool, which this registers. The context's end frees the rest. */
int kt_scanner_init(struct kt_scanner *scanner, void *pool, uint64_t pool_size,
                    struct kt_error *err);
/* Makes sure that no abandoned work is left. Call it before touching the tables. */
int kt_scanner_claim(struct kt_scanner *scanner, struct kt_error *err);
/* Later searches are for pointers into the first `count` of tables->ranges. */
int kt_scanner_set_ranges(struct kt_scanner *scanner, size_t count, struct kt_error *err);
/* Forgets the hits so far. */
int kt_scanner_begin_search(struct kt_scanner *scanner, struct kt_error *err);
/* Runs the first `count` of tables->jobs, and waits for their results. */
int kt_scanner_run(struct kt_scanner *scanner, size_t count, bool search, struct kt_error *err);
/* Waits for what was queued on the scanner's stream. */
int kt_scanner_wait(struct kt_scanner *scanner, struct kt_error *err);

#endif
