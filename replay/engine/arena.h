/* The original addresses of all the cases of a session. They are reserved once, and backed with
 * cuMemCreate() piece by piece. Each case has exactly the pieces mapped that hold its allocations,
 * so a stray access faults in the same way whatever ran before. An unmapped piece keeps its bytes,
 * which a later case often needs again. */
#ifndef KT_ARENA_H
#define KT_ARENA_H

#include "common/cuda/driver.h"
#include "replay/engine/replay.h"
#include "replay/engine/spans.h"

struct kt_arena {
    CUdevice device;
    struct kt_spans reserved; /* merged; `now` is 0 for those that could not be had */
    /* One piece runs from each edge of any case's granules to the next edge. */
    KT_ARRAY(struct kt_arena_piece) pieces;
    uint64_t case_number;
    KT_ARRAY(size_t) wanted; /* the pieces of the current case */
};

/* Reserves whole granules. It must come before any context exists, since a context takes addresses
 * of its own. Sets *complete to whether all of them could be had. */
int kt_arena_reserve(struct kt_arena *arena, const struct kt_spans *spans, CUdevice device,
                     bool *complete, struct kt_error *err);
/* Maps a case's allocations, and sets their entries in `addresses`. Those whose addresses were not
 * reserved keep the entry 0. */
int kt_arena_place(struct kt_arena *arena, const struct kt_replay *replay, CUdeviceptr *addresses,
                   CUstream stream, struct kt_error *err);
/* Frees only host memory. */
void kt_arena_free(struct kt_arena *arena);

#endif
