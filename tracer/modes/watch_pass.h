/* Looks at what one launch does to the allocations that its arguments name, with one pass before it
 * and one after. Everything is allocated when the context is made. One launch at a time, with the
 * context current. */
#ifndef KT_WATCH_PASS_H
#define KT_WATCH_PASS_H

#include "tracer/modes/watch_kernel.h"
#include "tracer/trace/launch.h"

struct kt_watch_pass {
    CUfunction kernel;
    unsigned blocks;
    struct kt_watch_result *result, *report;
    CUdeviceptr shadow; /* for --on-nan: the inputs stay here while the launch runs */
    uint64_t shadow_size;
    bool abandoned; /* a pass that outlasted its deadline may still be queued */
};

struct kt_finding {
    uint64_t inputs, outputs; /* for --digest */
    bool found, guessed;
    enum kt_type type;
    uint32_t argument, at; /* where the pointer is that the element follows */
    uint64_t element;
};

struct kt_context;

int kt_watch_pass_init(struct kt_watch_pass *watch_pass, CUdevice device, struct kt_error *err);
/* Returns 1 for a launch that there is nothing to look at in, or no room for. */
int kt_watch_pass_begin(struct kt_context *context, const struct kt_launch *launch,
                        struct kt_error *err);
/* Waits for the launch. Gives CUDA_ERROR_NOT_READY after --wait. */
CUresult kt_watch_pass_end(struct kt_context *context, CUstream stream, struct kt_finding *finding);

/* Where a buffer's bytes from before the last launch are: in the shadow, or else in place. */
uint64_t kt_watch_pass_input_at(uint64_t address, uint64_t size);
/* The other way round. */
uint64_t kt_watch_pass_original_of(uint64_t address);

#endif
