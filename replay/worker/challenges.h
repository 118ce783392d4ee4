/* The challenges that a worker keeps, because making one takes several runs. A search comes back to
 * each of its cases, and keeps them all. Otherwise only the last is kept. */
#ifndef KT_CHALLENGES_H
#define KT_CHALLENGES_H

#include "replay/challenge/challenge.h"
#include "replay/worker/protocol.h"

/* All zeros is empty. */
struct kt_challenges {
    struct kt_map by_case;
    bool keeps_all;
};

/* Returns the challenge for a request's case and tolerance, which may be new; or NULL when memory
 * runs out. */
struct kt_challenge *kt_challenges_find(struct kt_challenges *challenges,
                                        const struct kt_judge_request *request);
void kt_challenges_free(struct kt_challenges *challenges);

#endif
