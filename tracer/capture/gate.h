/* Keeps other threads from giving the GPU work, or freeing memory, while a capture is taken. A
 * capture's every wait has a deadline, so the gate always opens again. */
#ifndef KT_GATE_H
#define KT_GATE_H

#include "common/util/base.h"

/* Around a driver call. */
void kt_gate_enter(void);
void kt_gate_leave(void);

/* From inside the gate. Waits for any other capture to end, and closes the gate. False, and still
 * inside, when that capture is stuck in the driver. */
bool kt_gate_close(void);
/* Waits for the calls that are still inside. False if some are, after `limit` nanoseconds. */
bool kt_gate_drain(uint64_t limit);
/* Around the application's own launch, which may block until another thread gets through: for that
 * time the gate gives way after `limit`. The second tells whether it held. */
void kt_gate_begin_launch(uint64_t limit);
bool kt_gate_end_launch(void);
/* The caller is then inside the gate again. */
void kt_gate_open(void);

#endif
