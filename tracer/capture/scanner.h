/* Runs the scan kernel in one context, on a stream of its own. Everything is allocated when the
 * context is made, because allocating can wait for the GPU with no deadline. One capture uses it at
 * a time, with the context current. */
#ifndef KT_SCANNER_H
#define KT_SCANNER_H

#include "common/cuda/driver.h"
#include "common/cuda/scan_kernel.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/own_memory.h"

#define KT_SCAN_JOBS 65536
#define KT_SCAN_RANGES 262144

/* The tables are in pinned host memory, which the kernel reads and writes directly. */
struct kt_scan_tables {
    struct kt_scan_job jobs[KT_SCAN_JOBS];
    struct kt_scan_result results[KT_SCAN_JOBS];
    struct kt_scan_range ranges[KT_SCAN_RANGES];
    struct kt_scan_hit hits[KT_SCAN_RANGES + 1];
    unsigned char rows[2 * KT_MIB]; /* for reading a CUDA array; the widest row fits */
};

struct kt_scanner {
    CUfunction kernel;
    CUstream stream;
    CUevent done;
    bool abandoned; /* work that outlasted its deadline may still be queued */
    struct kt_scan_tables *tables;
    struct kt_scan_arguments arguments;
    size_t cleared; /* how many entries of arguments.seen were zero when the last search began */
    /* The sorted allocations are kept between captures, so that an unchanged list is not sorted
     * again. */
    struct kt_allocation_list allocations;
    /* The caller notes here from which list and module it made the ranges, so that it can skip
     * uploading the same ones again. kt_scanner_set_ranges() resets the version to 0. */
    uint64_t ranges_version;
    const void *ranges_module;
    unsigned char *pool;
    CUdeviceptr pool_on_device;
};

/* `pool` is a view of the staging pool, which this registers with the context. Nothing needs to be
 * released, because destroying the context frees it all. */
int kt_scanner_init(struct kt_scanner *scanner, struct kt_own_memory *memory, void *pool,
                    uint64_t pool_size, struct kt_error *err);
/* Waits for any work that an earlier capture abandoned. Call it before touching the tables, which
 * that work may still use. */
int kt_scanner_claim(struct kt_scanner *scanner, struct kt_error *err);
/* Makes later searches look for pointers into the first `count` of tables->ranges. */
int kt_scanner_set_ranges(struct kt_scanner *scanner, size_t count, struct kt_error *err);
/* Forgets the pointers that earlier searches found. */
int kt_scanner_begin_search(struct kt_scanner *scanner, struct kt_error *err);
/* Runs the first `count` of tables->jobs, and waits for their results. */
int kt_scanner_run(struct kt_scanner *scanner, size_t count, bool search, struct kt_error *err);
/* Waits for what was queued on the scanner's stream. */
int kt_scanner_wait(struct kt_scanner *scanner, struct kt_error *err);

#endif
