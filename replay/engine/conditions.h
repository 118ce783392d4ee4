/* cudaGraphSetConditional() faults unless its kernel runs in a graph that has the handle. The
 * driver numbers each graph's handles from 1, so any graph with enough of them serves. */
#ifndef KT_ENGINE_CONDITIONS_H
#define KT_ENGINE_CONDITIONS_H

#include "replay/engine/session_state.h"

/* Ends the capture of the session's stream, and launches what it captured in such a graph, whose
 * conditional nodes are empty. `queued` is the result of the captured launch. The session's last
 * graph must have ended. */
CUresult kt_conditions_launch_captured(struct kt_session *session, CUresult queued);

#endif
