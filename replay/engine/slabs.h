/* Moves a mounted case's memory between the host and the GPU, one slab at a time. */
#ifndef KT_SLABS_H
#define KT_SLABS_H

#include "replay/engine/session_state.h"

enum kt_walk_step { KT_WALK_FAILED = -1, KT_WALK_ON, KT_WALK_STOP };

struct kt_slab_walk {
    const char *what; /* for the progress line */
    enum kt_phase phase;
    /* One of the session's hooks, or NULL. The walk leaves out the chunks that it matches. */
    const bool *(*match)(void *context, const struct kt_match_query *query);
    const bool *left_out; /* further chunks to leave out, or NULL */
    enum kt_walk_step (*visit)(struct kt_session *session, struct kt_slice slice, void *context,
                               struct kt_error *err);
    void *context;
};

/* Visits every region that has an address, and then waits for the stream. */
int kt_slabs_walk(struct kt_session *session, const struct kt_slab_walk *walk,
                  struct kt_error *err);
/* Like the source's read(), but translates pointers, and adds their number to *patches. */
int kt_slabs_read(const struct kt_session *session, struct kt_slice slice, enum kt_phase phase,
                  void *data, int *fill_byte, uint64_t *patches, struct kt_error *err);
/* Queues the upload of a slice as it was before the operations. */
int kt_slabs_upload(struct kt_session *session, struct kt_slice slice, struct kt_error *err);
/* Whether a region holds the initial value that other code gives it, and not the capture's. */
bool kt_slabs_keeps_initial_value(const struct kt_session *session, size_t region);

#endif
