/* Keeps other threads from giving the GPU work, or freeing memory, while a capture is taken. A
 * capture's every wait has a deadline, so the gate always opens again. */
#ifndef KT_GATE_H
#define KT_GATE_H

#include "common/base.h"

/* Around a driver call. */
void kt_gate_enter(void);
void kt_gate_leave(void);

/* From inside the gate. Waits for any other capture to end, and closes the gate. */
void kt_gate_close(void);
/* Waits for the calls that are still inside. False if some are, after `limit` nanoseconds. */
bool kt_gate_drain(uint64_t limit);
/* The caller is then inside the gate again. */
void kt_gate_open(void);

#endif
