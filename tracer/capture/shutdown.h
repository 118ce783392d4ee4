/* Keeps other threads away from CUDA while the program exits. The exit handlers of the driver and
 * of CUDA's runtime free their state while other threads still run, and a thread that uses it then
 * crashes the program. Without ktrace, a thread that launches is mostly blocked on a full queue at
 * that moment. Under ktrace the queue is empty, and the exit takes longer.
 *
 * ktrace's exit handler runs before theirs. It lets the capture in progress end, and from then on
 * only the exiting thread takes captures. Each other thread is held at the end of its next call. A
 * later exit handler may join such a thread, so all are let go for good once the exit stalls. */
#ifndef KT_SHUTDOWN_H
#define KT_SHUTDOWN_H

#include <stdbool.h>

/* The exiting thread calls this first. Returns true if no capture is in progress any more, so that
 * the caller can close the gate without a wait. */
bool kt_shutdown_begin(void);
/* These enclose ktrace's own work at the exit, which is no stall however long it takes. That work
 * must not depend on a held thread. */
void kt_shutdown_pause_timer(void);
void kt_shutdown_restart_timer(void);

/* Holds this thread, unless it is the exiting one. Call it at the end of a driver call once
 * kt_tracer.exiting is set, with no lock held and outside the gate. */
void kt_shutdown_hold_thread(void);
/* Returns whether this thread must leave its launch alone, because another thread is exiting or the
 * driver has shut down. Do not hold the link's lock. */
bool kt_shutdown_bars_captures(void);

#endif
