/* Keeps captures apart from the driver's shutdown. When a program exits, the driver's exit handlers
 * free its state while other threads still run. A thread that was then in the middle of a capture,
 * or that a capture had held inside its launch call, would use that state and crash the program.
 *
 * So ktrace's exit handler runs first. It lets the capture in progress end, and from then on only
 * the exiting thread takes captures. No thread is held back, because a later handler may join it.
 */
#ifndef KT_SHUTDOWN_H
#define KT_SHUTDOWN_H

#include <stdbool.h>

/* Call this once a context has been made. Exit handlers run in the reverse order of their
 * registration, and the driver and CUPTI have registered theirs by then. */
void kt_shutdown_register(void);
/* The exit handler. Calling it again does no harm. */
void kt_shutdown_begin(void);
/* Returns whether this thread must leave its launch alone, because another thread is exiting or the
 * driver has shut down. Do not hold the link's lock. */
bool kt_shutdown_bars_captures(void);

#endif
