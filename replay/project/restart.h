/* Starts a generated project's program again in its own process. A project has no worker, so that a
 * debugger or a profiler sees its kernel. This is how it gets new addresses, or a new context. */
#ifndef KT_PROJECT_RESTART_H
#define KT_PROJECT_RESTART_H

#include "replay/engine/report.h"

/* What one start hands to the next. */
struct kt_restart {
    int address_restarts;
    bool has_report;
    struct kt_report report; /* a provisional one, for kt_judge_recorded_code() */
};

/* Gives all zeros at the first start. */
void kt_restart_read(struct kt_restart *restart);
/* Returns only if the program cannot be started again. */
void kt_restart(const struct kt_restart *restart, char **argv);

#endif
