/* Takes one capture: the inputs before a launch goes to the driver, the outputs after. It knows
 * only a launch and its stream, not how the application made it. Call both from inside the gate. */
#ifndef KT_CAPTURE_SESSION_H
#define KT_CAPTURE_SESSION_H

#include "tracer/trace/launch.h"

struct kt_capture_session;

/* As soon as a launch is selected, which for a graph's nodes is before any of them runs. */
void kt_capture_session_expect(void);
/* NULL when no capture is taken; otherwise kt_capture_session_end() must follow, on this thread. */
struct kt_capture_session *kt_capture_session_begin(const struct kt_launch *launch);
/* `result` is what the driver said to the launch. With --kill this may not return. */
void kt_capture_session_end(struct kt_capture_session *session, CUresult result);
/* Tells the user that a selected launch cannot be captured. */
void kt_capture_session_refuse(const struct kt_launch *launch, const char *reason);

/* Whether --count and the budget leave room for another. */
bool kt_capture_session_wanted(void);

#endif
