/* A replay's arrays, textures and surfaces. Each level of an array has a region in plain memory,
 * which is restored and compared like any other, and copied in and out around the launch. */
#ifndef KT_REPLAY_TEXTURES_H
#define KT_REPLAY_TEXTURES_H

#include "replay/engine/placement.h"

/* Once. Fills in the array of each region that is a level of one. */
int kt_textures_create(const struct kt_replay *replay, const struct kt_placement *placement,
                       CUarray *levels, struct kt_error *err);
/* Whether one of them reads memory that starts in a range. */
bool kt_textures_use(const struct kt_replay *replay, uint64_t address, uint64_t size);
/* Into the arrays before the launch, and out of them after it. */
int kt_textures_copy(const struct kt_replay *replay, const struct kt_placement *placement,
                     const CUarray *levels, enum kt_phase moment, CUstream stream,
                     struct kt_error *err);

#endif
