/* Traces the creation of streams, and the beginning and end of each stream capture. */
#ifndef KT_STREAM_CALLS_H
#define KT_STREAM_CALLS_H

#include "tracer/core/hooks.h"

extern const struct kt_hook_table kt_stream_hooks;

#endif
