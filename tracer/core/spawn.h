/* Starts a program in such a way that the application cannot notice it through wait(), SIGCHLD,
 * its atfork handlers or a pipe that stays open. */
#ifndef KT_SPAWN_H
#define KT_SPAWN_H

#include "common/util/error.h"

int kt_spawn_recorder(int channel_fd, struct kt_error *err);
/* The first argument is the program's path. Returns 0 or an errno value. */
int kt_spawn_unseen(char *const arguments[]);

#endif
