/* The addresses of all the cases of one process. Each case has exactly the memory mapped that it
 * would have alone, so a stray access faults in the same way. What is unmapped keeps its bytes. */
#ifndef KT_ARENA_H
#define KT_ARENA_H

#include "replay/engine/placement.h"

#define KT_GRANULE (2 * KT_MIB)

struct kt_arena {
    struct kt_placement reserved;
    CUdevice device;
    /* From each edge of any case's memory to the next. */
    KT_ARRAY(struct kt_piece_of_arena) pieces;
    KT_ARRAY(size_t) mapped, wanted;
    KT_ARRAY(struct kt_span) spans; /* of the current case */
    uint64_t turn;
};

/* Before any context exists. `spans` are whole granules. Returns how many cannot be had, or -1. */
int kt_arena_reserve(struct kt_arena *arena, const struct kt_span *spans, size_t count,
                     CUdevice device, struct kt_error *err);
/* Gives a case's regions their addresses, apart from those that have to move. */
int kt_arena_place(struct kt_arena *arena, const struct kt_replay *replay,
                   struct kt_placement *placement, CUstream stream, struct kt_error *err);

#endif
