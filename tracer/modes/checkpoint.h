/* The mode of --on-fault --checkpoint, which waits for no launch. It records all work, and
 * publishes that recording only after a fault; `ktrace run` then replays it to find the launch.
 *
 * At each checkpoint it waits for the GPU once. If all went well, it drops the recording and begins
 * another, which saves memory anew as that is touched. Work that no recording can hold forces a
 * checkpoint on each side of it, and goes unwatched. */
#ifndef KT_CHECKPOINT_H
#define KT_CHECKPOINT_H

#include "tracer/modes/mode.h"

extern const struct kt_mode kt_checkpoint_mode;

#endif
