/* `ktrace replay --check`. */
#ifndef KT_REPLAY_CHECK_H
#define KT_REPLAY_CHECK_H

#include "common/util/base.h"
#include "common/util/error.h"

struct kt_replay_check_request {
    const char *target, *checks;
    const char *suppressions; /* or NULL */
    uint64_t timeout;         /* or 0 */
    bool as_json;
};

/* Returns the exit code, or -1. */
int kt_replay_check(const struct kt_replay_check_request *request, struct kt_error *err);

#endif
