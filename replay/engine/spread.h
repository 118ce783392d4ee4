/* How far the recorded code's own replays lie from the application's launch, and from each other.
 * A kernel with atomics on floats, a race or a clock has a spread, and new code must not be blamed
 * for a difference within it. */
#ifndef KT_SPREAD_H
#define KT_SPREAD_H

#include "replay/engine/attempt.h"

struct kt_spread {
    bool loads;    /* false when the recorded code cannot run on this GPU */
    int32_t error; /* the CUresult of a replay that faulted or hung, which ends them */
    uint64_t runs;
    uint64_t right; /* runs that were within the tolerance */
    struct kt_outputs outputs;
    struct kt_comparison worst; /* with no tolerance */
    bool *varying_regions;      /* in which any run differed */
};

/* Replays the recorded code. End the spread with kt_spread_free(), also after a failure. */
int kt_spread_measure(struct kt_spread *spread, struct kt_session *session, uint64_t timeout,
                      const struct kt_compare_options *compare, struct kt_error *err);
/* Runs other code once more, and tells whether it is wrong in a way that the spread cannot explain:
 * it fails, writes nothing, differs in a region that never varied, or is far further off. */
int kt_spread_is_exceeded(const struct kt_spread *spread, struct kt_session *session,
                          const struct kt_code *code, uint64_t timeout,
                          const struct kt_compare_options *compare, bool *exceeded,
                          struct kt_error *err);
void kt_spread_free(struct kt_spread *spread);

#endif
