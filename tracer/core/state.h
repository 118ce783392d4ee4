/* The process-wide state of the injected library. The library lives in someone else's process, so
 * it leaves errno, stdout and signal handlers as it found them, and ends the program only for
 * --kill. */
#ifndef KT_STATE_H
#define KT_STATE_H

#include <stdatomic.h>
#include <sys/types.h>

#include "common/config/options.h"
#include "common/format/schema.h"
#include "common/util/error.h"

struct kt_tracer {
    /* The options that the process started with, which never change. Which launches they select can
     * change, so ask capture/selector.h about that. */
    struct kt_options options;
    /* False before start-up, after the end of the trace, and in a forked child. */
    _Alignas(64) atomic_bool active;
    /* True once the program has called exit(). capture/shutdown.h says what that changes. */
    atomic_bool exiting;
    /* True when the process can take captures: their hooks are enabled, and contexts and cubins are
     * learned as they are made. This is decided once, inside cuInit(), because a cubin that was
     * loaded unseen cannot be read back. */
    bool prepared;
    /* True when the program may open blocks of <ktrace/control.h>. The process is then prepared. */
    bool takes_blocks;
    /* True when ktrace is in the process only for such blocks. It then has no run of its own, and
     * prints nothing outside a block. */
    bool standby;
    /* True while a block is open. It changes under the link's lock. */
    atomic_bool in_block;
    /* True from the selection of a recording's first launch until its end. The mode then gets all
     * GPU work, selected or not. */
    atomic_bool is_recording;
    /* True when launches get their Python stacks. */
    bool reads_python;
    /* True when launches get those, or else their native stacks. */
    bool locates_launches;
    /* True when selected launches get their frameworks' tensors. */
    bool wants_tensors;
    /* Counts the selections, and is 0 before the first. capture/selector.c changes it under the
     * link's lock. It is here so that a launch reads it from the same cache line as `active`. */
    unsigned selection_generation;
    /* The current step, which context/steps.c counts. It is here for the same reason. */
    atomic_uint step;
    /* The exit waits for other threads only if some have made driver calls. The calls that have not
     * returned are counted only in a prepared process. */
    atomic_uint calling_threads, calls_in_progress;
    int32_t rank;
    /* The id of the traced process, by which a forked child knows that it is not traced. */
    pid_t pid;
    /* Completes the files and ends the process with status 0, for --kill. It never returns. init.c
     * sets it, since only init.c knows everything that must be shut down. */
    void (*stop_application)(void);
    /* Why the tracer could not start, or an empty message. */
    struct kt_error failure;
};

extern struct kt_tracer kt_tracer;

#endif
