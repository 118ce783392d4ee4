/* The gate keeps other threads from giving the GPU work, or freeing memory, while a capture is
 * taken. Every wait of a capture has a deadline, so the gate always opens again. Threads get
 * through in the order in which they came. */
#ifndef KT_GATE_H
#define KT_GATE_H

#include "common/util/base.h"

/* A thread is inside the gate between these two calls, which enclose each gated driver call.
 * kt_gate_enter() waits while the gate is closed. */
void kt_gate_enter(void);
void kt_gate_leave(void);

/* Waits for any other capture to end, and closes the gate. Call it from inside the gate. Returns
 * false, with the caller still inside, when the other capture is stuck in the driver. */
bool kt_gate_close(void);
/* Waits for the calls that are still inside. Returns false if some remain after `limit`
 * nanoseconds. */
bool kt_gate_drain(uint64_t limit);
/* These two enclose the application's own launch, which may block until another thread gets
 * through. To avoid that deadlock, the gate gives way after `limit` nanoseconds.
 * kt_gate_end_launch() returns whether the gate held. */
void kt_gate_begin_launch(uint64_t limit);
bool kt_gate_end_launch(void);
/* Opens the gate, and leaves the caller inside it again. */
void kt_gate_open(void);

/* Waits until no capture is in progress or waiting to begin. Call it once no more captures are
 * started. Returns false after `limit` nanoseconds, or if the gate gives way. */
bool kt_gate_await_open(uint64_t limit);
/* Makes the gate give way for good. This is for a thread that will never return to its call, and
 * so never pass on its turn. */
void kt_gate_abandon(void);

#endif
