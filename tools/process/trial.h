/* Tries ktrace from end to end: its own commands capture and replay the launch of ktrace-trial. */
#ifndef KT_TRIAL_H
#define KT_TRIAL_H

#include "common/util/error.h"

/* Fails with the command's own reason. It takes the variables of `run` out of the environment. */
int kt_try_capture_and_replay(struct kt_error *err);

#endif
