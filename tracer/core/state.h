/* The injected library's own state. It lives in someone else's process: it leaves errno, stdout
 * and signal handlers as it found them, and ends the program only for --kill. */
#ifndef KT_STATE_H
#define KT_STATE_H

#include <stdatomic.h>
#include <sys/types.h>

#include "common/config/options.h"
#include "common/format/schema.h"

struct kt_tracer {
    struct kt_options options;
    atomic_bool active; /* false before the start, after the end, and in a forked child */
    bool prepared;      /* the options select launches to capture */
    int32_t rank;
    pid_t pid; /* of the traced process, which a forked child is not */
};

extern struct kt_tracer kt_tracer;

/* Says something on stderr and notes it in the trace, once for each distinct text.
 * Not under the link's lock. */
void kt_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For --kill: completes the files and ends the process with status 0. */
_Noreturn void kt_tracer_stop_application(void);

#endif
