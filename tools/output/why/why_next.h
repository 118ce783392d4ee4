/* Composes the command that `ktrace why` suggests running next. It is never the command that made
 * the run, and one that could hide the bug comes with a caveat. */
#ifndef KT_WHY_NEXT_H
#define KT_WHY_NEXT_H

#include "tools/analysis/run_diagnosis.h"

struct kt_why_next {
    char *command;      /* the caller frees it; NULL if there is nothing to suggest */
    bool reruns;        /* the command runs the application again */
    const char *caveat; /* what the command may hide, or why there is none; or NULL */
};

/* The command is `ktrace replay` for a launch that was captured, and a new run with --on-fault when
 * there are only suspects. `path` is the run as the user named it. */
int kt_why_next(const struct kt_run_diagnosis *run, const char *path, struct kt_why_next *next,
                struct kt_error *err);

#endif
