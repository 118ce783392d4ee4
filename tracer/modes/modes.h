/* Chooses the process's mode, and passes selected launches through it. The rest of the tracer
 * reaches a mode only through these functions, which modes/mode.h explains further. */
#ifndef KT_MODES_H
#define KT_MODES_H

#include "tracer/registry/contexts.h"
#include "tracer/registry/launch.h"

struct kt_capture_session;

/* Chooses the mode from the options. Call it once, before any other function here. */
void kt_modes_start(void);
/* These enclose a block that is recorded, with the gate closed. The second accepts any block. */
void kt_modes_begin_recorded_block(void);
void kt_modes_end_recorded_block(void);
int kt_modes_prepare_context(struct kt_context *context, struct kt_error *err);

bool kt_modes_wants_more(void);
/* Returns whether the mode is one that watches launches, and has not stopped. */
bool kt_modes_is_watching(void);
void kt_modes_expect_launch(void);
void kt_modes_refuse_launch(const struct kt_launch *launch, const char *reason);

/* Call this from inside the gate, before a selected launch goes to the driver. Unless it returns
 * NULL, the same thread must call kt_modes_end_launch() after the launch. */
struct kt_capture_session *kt_modes_begin_launch(const struct kt_launch *launch);
/* `result` is the driver's answer to the launch. With --kill, this may not return. */
void kt_modes_end_launch(struct kt_capture_session *session, CUresult result);

bool kt_modes_has_found(void);
bool kt_modes_has_checked(void);
/* Tells the recorder how far watching has come, if that has changed. Any thread may call it. */
void kt_modes_flush(void);
void kt_modes_report(void);
/* Call this from inside the gate, before a call that may destroy a context goes to the driver. */
void kt_modes_before_destroy(void);
/* The exiting thread calls this while the driver still works, and no capture is in progress. */
void kt_modes_before_shutdown(void);

#endif
