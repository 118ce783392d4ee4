/* A program that may open blocks asks the driver to inject ktrace, by setting CUDA_INJECTION64_PATH
 * in its own environment. Children inherit that variable, so its value spells the library's path in
 * a way of its own, and a process that is injected by that spelling without having asked stays
 * untouched. */
#ifndef KT_STANDBY_H
#define KT_STANDBY_H

#include "common/config/options.h"
#include "common/util/error.h"

#define KT_INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

/* Asks to be prepared for blocks when CUDA starts. A variable that the user has set is left alone.
 */
int kt_standby_request(struct kt_error *err);
/* Takes the request back, which has an effect only before CUDA starts. */
void kt_standby_cancel(void);
/* Removes the variable, unless the user has set it. */
void kt_standby_remove_variable(void);

/* Call this first as the driver injects the library. It sets kt_tracer.standby, and returns false
 * if the process has only inherited the injection. */
bool kt_standby_accept_injection(void);
/* Sets kt_tracer.takes_blocks, and on standby turns off what only a run of its own would need. */
void kt_standby_adjust_options(struct kt_options *options);
/* Returns whether the driver has injected the library. */
bool kt_standby_was_injected(void);
/* On standby, messages are printed only while this is set. */
void kt_standby_let_speak(bool speaks);

#endif
