/* Runs an application and waits for it, so that signals and the exit status behave as if ktrace
 * were not there. It forwards signals and reaps orphans, so it can be a container's PID 1. */
#ifndef KT_SUPERVISE_H
#define KT_SUPERVISE_H

#include "common/util/error.h"

int kt_supervise(const char *program, char **arguments, int *wait_status, struct kt_error *err);
/* Raises the signal that ended the application, or returns the exit code that ktrace should end
 * with. */
int kt_exit_like_application(int wait_status);

#endif
