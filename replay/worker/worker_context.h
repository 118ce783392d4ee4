/* A worker's context, kept from case to case, with one case on it at a time. */
#ifndef KT_WORKER_CONTEXT_H
#define KT_WORKER_CONTEXT_H

#include "common/read/cases.h"
#include "common/util/map.h"
#include "replay/engine/arena.h"
#include "replay/worker/gpu_verify.h"
#include "replay/worker/plan.h"

struct kt_bench {
    const struct kt_group *group;
    struct kt_watchdog *watchdog;
    struct kt_machine machine;
    struct kt_arena arena;
    struct kt_gpu_verify survey;
    uint32_t capability;    /* of the GPU that is here */
    struct kt_map modules;  /* the recorded cubins, by digest */
    struct kt_map verified; /* chunks that have been read, and are whole */
    bool verified_packed;   /* they are one capture's own copies */
    /* Textures and limits cannot be taken back, so a bench serves cases that agree on them. */
    bool used;
    uint64_t setting;
    KT_ARRAY(CUarray) levels;

    /* The case. */
    struct kt_capture_file *file;
    struct kt_inspector study;
    struct kt_plan plan;
    struct kt_loaded_cubin *cubin;
};

/* Reserves the spans, starting afresh with `argv` if that may help, and makes the context. */
int kt_bench_open(struct kt_bench *bench, const struct kt_group *group,
                  struct kt_watchdog *watchdog, uint32_t capability, const struct kt_span *spans,
                  size_t span_count, char **argv, struct kt_error *err);

/* Opens a case, and checks all of its files. Its name and `info` are known if bench->file is set,
 * even after a failure. KT_EXIT_UNAVAILABLE is for a capture that lacks what a replay needs. */
int kt_bench_read(struct kt_bench *bench, size_t index, struct kt_error *err);
/* Whether the case can go on this bench. If not, it needs a new process. */
bool kt_bench_suits(const struct kt_bench *bench);
/* Gives it its memory. Afterwards the machine can run its recorded code, if this GPU can. */
int kt_bench_mount(struct kt_bench *bench, struct kt_error *err);
int kt_bench_load_recorded(struct kt_bench *bench, struct kt_error *err);
/* Runs it once, and compares. */
int kt_bench_run(struct kt_bench *bench, const struct kt_code *code, struct kt_report *report,
                 struct kt_error *err);
/* Ends the case, in whatever state. */
void kt_bench_clear(struct kt_bench *bench);

#endif
