/* A replay's arrays, textures and surfaces. Each level of an array has a region in plain memory,
 * which is restored and compared like any other, and copied in and out around the launch. */
#ifndef KT_REPLAY_TEXTURES_H
#define KT_REPLAY_TEXTURES_H

#include "replay/engine/placement.h"

/* A context gets one set, because its handles cannot be given out again. The set serves every
 * replay that has the same arrays and textures. free(levels) ends it. */
struct kt_texture_set {
    CUarray *levels; /* of each array in turn; NULL until the set is created */
};

int kt_textures_create(struct kt_texture_set *set, const struct kt_replay *replay,
                       const struct kt_placement *placement, struct kt_error *err);
bool kt_textures_read_a_variable(const struct kt_replay *replay);
/* Copies into the arrays for KT_BEFORE, and out of them for KT_AFTER. */
int kt_textures_copy(const struct kt_texture_set *set, const struct kt_replay *replay,
                     const struct kt_placement *placement, enum kt_phase phase, CUstream stream,
                     struct kt_error *err);

#endif
