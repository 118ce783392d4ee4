/* The capture that a worker has open, and what it keeps from one capture to the next: the suite
 * file, open chunk files and the recorded cubins. Nothing here touches the GPU. */
#ifndef KT_OPEN_CASE_H
#define KT_OPEN_CASE_H

#include "common/store/suite_file.h"
#include "common/util/map.h"
#include "replay/worker/plan.h"
#include "replay/worker/protocol.h"

/* All zeros has nothing open. */
struct kt_open_case {
    struct kt_suite *suite;
    KT_ARRAY(struct kt_recorded_cubin *) cubins; /* they last as long as the session's modules */
    struct kt_map cubins_by_digest;
    struct kt_map verified; /* the digests of chunks that have been read, and are whole */
    bool verified_packed;   /* those were one capture's own copies, and say nothing of others */

    struct kt_case_location location;
    struct kt_inspector inspector; /* `file` is NULL if the capture could not be opened */
    struct kt_recorded_cubin *cubin;
    struct kt_plan plan;
    struct kt_recording_index index; /* these two are empty unless it is a recording */
    struct kt_recording_code code;
    struct kt_digest *original_digests; /* NULL until a trial has dropped chunks */
};

/* Closes the earlier case. It fails with KT_EXIT_UNAVAILABLE for a capture that lacks what a replay
 * needs. */
int kt_open_case_read(struct kt_open_case *open, const struct kt_case_location *location,
                      struct kt_error *err);
bool kt_open_case_is_at(const struct kt_open_case *open, const struct kt_case_location *location);
const struct kt_cubin *kt_open_case_symbols(const struct kt_open_case *open);
/* Reads and checks each chunk that has not been read yet. A worker that skips the upload of chunks
 * which the GPU holds needs this, or a damaged file would fail a case only when that ran first. */
int kt_open_case_verify(struct kt_open_case *open, struct kt_error *err);
/* A hash of what a context cannot undo: limits and textures. Cases can share a
 * session only if they agree on it. */
uint64_t kt_open_case_context_hash(const struct kt_open_case *open);
/* Makes the chunks with `dropped` set read as poison, and all others as they were recorded.
 * `dropped` has an entry for each of the capture's digests, or is NULL. */
int kt_open_case_drop(struct kt_open_case *open, const bool *dropped, unsigned char poison,
                      struct kt_error *err);
void kt_open_case_free(struct kt_open_case *open);

void kt_case_identify(struct kt_case_identity *identity, const struct kt_inspector *inspector);

#endif
