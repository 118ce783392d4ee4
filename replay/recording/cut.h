/* Cuts one launch out of a recording, as a capture of its own. A replay makes its inputs and its
 * outputs, and then runs on to the end. Unless that end matches the application's, the capture gets
 * a gap that says so.
 *
 * The capture has the addresses of the replay, so its pointers to variables need no second
 * translation. */
#ifndef KT_RECORDING_CUT_H
#define KT_RECORDING_CUT_H

#include "replay/recording/cubins.h"
#include "replay/recording/player.h"

/* Writes a packed capture to `path`. A launch that faults gives a capture of that fault. */
int kt_cut_launch(struct kt_player *player, const struct kt_recording_code *code, size_t operation,
                  const char *path, struct kt_error *err);

#endif
