/* What the owner of a session can add to it. Every hook may be NULL. */
#ifndef KT_SESSION_HOOKS_H
#define KT_SESSION_HOOKS_H

#include "replay/engine/replay.h"

struct kt_match_query {
    const struct kt_replay *replay;
    enum kt_phase phase;
    /* For each region, its address on the GPU; or 0 if it is not meant to hold the capture's bytes
     * exactly, as when pointers in it are translated. */
    const uint64_t *addresses;
    void *stream;
};

struct kt_session_hooks {
    /* Tells, for each chunk of each region in turn, whether the GPU is known to hold the capture's
     * bytes. Matching chunks are neither uploaded nor downloaded. It may return NULL, which only
     * costs time. The first is asked before a restore, and the second before a comparison. */
    const bool *(*match_inputs)(void *context, const struct kt_match_query *query);
    const bool *(*match_outputs)(void *context, const struct kt_match_query *query);
    /* Is called before each restore and each comparison, so at most one run lies between calls. */
    void (*heartbeat)(void *context);
    /* Is called when the session has made a new context, in which no earlier handle is valid. */
    void (*context_renewed)(void *context);
    void *context;
};

#endif
