/* Replays the two orders of each race. In the other order the earlier operation, and all that must
 * follow it, run right after the later one. A free or an allocation runs as an overwrite. */
#ifndef KT_RACE_PROOF_H
#define KT_RACE_PROOF_H

#include "replay/check/checker.h"

/* A fault in the other order proves that race, and ends the replays. */
int kt_race_proof_run(struct kt_checker *checker, struct kt_error *err);

#endif
