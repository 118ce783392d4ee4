/* Runs an application as if ktrace were not there. It can be a container's PID 1: it forwards
 * signals and reaps orphans. */
#ifndef KT_SUPERVISE_H
#define KT_SUPERVISE_H

#include "common/util/error.h"

int kt_supervise(const char *program, char **arguments, int *wait_status, struct kt_error *err);
/* Dies of the application's signal, or gives the exit code to end with. */
int kt_exit_like_application(int wait_status);

#endif
