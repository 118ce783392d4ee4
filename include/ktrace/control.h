/* Lets a program capture a block of its own launches, with no `ktrace run`, and mark its steps. See
 * docs/library.md.
 *
 * These functions are in libktrace.so, the library that the driver injects. Link with
 * ktrace::control from find_package(ktrace), or with -lktrace.
 *
 * Any thread may call them, but not a signal handler or a CUDA callback. They leave errno alone. A
 * function that can fail returns 0 or -1, and describes a failure in `*error` unless that is NULL.
 * Warnings go to stderr, but without `ktrace run` only while a block is open. */
#ifndef KTRACE_CONTROL_H
#define KTRACE_CONTROL_H

#include <ktrace/reader.h> /* for ktrace_error; its library is not needed */

#ifdef __cplusplus
extern "C" {
#endif

/* Has the driver prepare this process for captures when CUDA starts. Call it before the first CUDA
 * call. It changes the environment, so other threads must not be using that. Nothing is written
 * until a block begins. */
int ktrace_prepare(ktrace_error *error);

enum {
    KTRACE_CAPTURE_FORCE = 1,  /* replaces another job's run in the folder, as --force does */
    KTRACE_CAPTURE_RECORD = 2, /* makes one recording of the block, as --record does */
};

/* Captures the launches of every thread into the run `folder`, until ktrace_capture_end(). If CUDA
 * has not started, this prepares the process and calls cuInit(). It fails if CUDA started
 * unprepared, or if a block is open already. */
int ktrace_capture_begin(const char *folder, unsigned flags, ktrace_error *error);
/* Ends the block, and waits until its files are complete. It does nothing in a forked child. */
int ktrace_capture_end(ktrace_error *error);

/* Begins a new step, for --step and each launch's `where`. From the first call on, which begins
 * step 1, calls of the model begin no steps. It has no effect on a process that ktrace is not in.
 */
void ktrace_step(void);

/* Gives up the preparation for good, so that a profiler can have CUPTI. Before CUDA has started,
 * this avoids all of its cost. It fails inside a block, and leaves a recording of `ktrace run` as
 * it is. */
int ktrace_release(ktrace_error *error);

#ifdef __cplusplus
}
#endif

#endif
