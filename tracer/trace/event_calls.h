/* Traces the calls on CUDA events, and the queries of streams. A query makes a row only when its
 * answer is news, so that a program that polls does not flood the trace. */
#ifndef KT_EVENT_CALLS_H
#define KT_EVENT_CALLS_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_event_hooks;

#endif
