/* Other inputs for the mounted case, with the outputs that go with them. It holds only the chunks
 * that are not the capture's. While it is in force, the session restores and compares with those,
 * so the one judge serves for it too. */
#ifndef KT_VARIATION_H
#define KT_VARIATION_H

#include "common/util/map.h"
#include "replay/access/footprint.h"
#include "replay/engine/session.h"
#include "replay/engine/session_state.h"

/* All zeros is empty. */
struct kt_variation {
    struct kt_map chunks[2]; /* for each phase, by a region and a chunk's index in it */
    uint64_t varied_bytes;   /* of the inputs */
    bool has_own_outputs;

    /* While it is in force. */
    const struct kt_replay *original;
    struct kt_replay replay;
    struct kt_region *regions;
};

/* Neither may be called while a run is in progress. */
int kt_variation_enter(struct kt_variation *variation, struct kt_session *session,
                       struct kt_error *err);
void kt_variation_leave(struct kt_variation *variation, struct kt_session *session);
/* Returns the variation that a replay is of, or NULL. */
const struct kt_variation *kt_variation_of(const struct kt_replay *replay);
/* Takes back the matches with the capture's bytes, for the chunks in which it has others. */
void kt_variation_unmatch(const struct kt_variation *variation, enum kt_phase phase, bool *matches);

/* Gives a chunk to change, which starts as the replay's. */
unsigned char *kt_variation_chunk(struct kt_variation *variation, const struct kt_replay *replay,
                                  size_t region, uint64_t chunk, enum kt_phase phase,
                                  struct kt_error *err);

/* Returns the address by which a footprint knows a region. */
uint64_t kt_variation_base(const struct kt_mounted_case *mounted, size_t region);

/* Bytes that follow each other in one chunk. */
struct kt_stretch {
    size_t region;
    uint64_t offset, size;
};
typedef int kt_stretch_visitor(void *context, struct kt_stretch stretch, struct kt_error *err);
/* Visits those of a footprint's bytes that a variation can change: those of allocations, and of
 * variables that the application had set. The recorded code must be loaded. */
int kt_variation_visit(const struct kt_session *session, const struct kt_footprint *bytes,
                       kt_stretch_visitor *visit, void *context, struct kt_error *err);

void kt_variation_free(struct kt_variation *variation);

#endif
