/* Composes the command that `ktrace why` suggests running next. */
#ifndef KT_WHY_NEXT_H
#define KT_WHY_NEXT_H

#include "tools/analysis/run_diagnosis.h"

/* The command is `ktrace replay` for a launch that was captured, and a new run with --on-fault when
 * there are only suspects. `path` is the run as the user named it. Sets *command to a line that the
 * caller frees, or to NULL if there is nothing to suggest. */
int kt_why_next_command(const struct kt_run_diagnosis *run, const char *path, char **command,
                        struct kt_error *err);

#endif
