/* Checks a mounted recording or capture for races, overruns, uses after free and reads of memory
 * that nothing has written. docs/checking.md has the rules. */
#ifndef KT_CHECK_H
#define KT_CHECK_H

#include "common/format/check.h"
#include "replay/recording/player.h"

struct kt_check_query {
    unsigned checks; /* a set of enum kt_check */
    size_t focus;    /* the operation that the findings must be about, or KT_NEVER for all */
    uint64_t timeout;
    bool is_in_lockstep; /* the GPU does not run ahead of the analysis */
    size_t end;          /* the operation at which an earlier attempt failed, or 0 */
};

/* What a new session should do differently, once this one's context is lost. All zeros is nothing.
 */
struct kt_check_retry {
    bool in_lockstep; /* the check has failed, and may not fail then */
    size_t end;       /* the suspects before this operation still lack their evidence */
};

/* `player` is NULL for a capture of one launch, which has only its bounds checked. A fault in a
 * replay is no failure, and leaves the result incomplete. The caller clears the result. */
int kt_check_run(struct kt_session *session, const struct kt_capture *capture,
                 struct kt_player *player, const struct kt_check_query *query,
                 struct kt_check_result *result, struct kt_check_retry *retry,
                 struct kt_error *err);
/* Adds the failure of an earlier attempt, with its findings, to the result of a check that stopped
 * just before it. */
int kt_check_add_failure(struct kt_check_result *result, const struct kt_check_result *failed,
                         struct kt_error *err);

#endif
