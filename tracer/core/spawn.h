/* Starts the recorder in such a way that the application cannot notice it through wait(), SIGCHLD,
 * its atfork handlers or a pipe that stays open. */
#ifndef KT_SPAWN_H
#define KT_SPAWN_H

#include "common/util/error.h"

int kt_spawn_recorder(int channel_fd, struct kt_error *err);

#endif
