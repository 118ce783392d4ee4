/* Starts the recorder so that the application never learns of it: not from wait(), SIGCHLD or its
 * atfork handlers, and not from a pipe that stays open. */
#ifndef KT_SPAWN_H
#define KT_SPAWN_H

#include "common/util/error.h"

int kt_spawn_recorder(int channel_fd, struct kt_error *err);

#endif
