/* One attempt at a mounted case: load code, restore, run and compare. */
#ifndef KT_ATTEMPT_H
#define KT_ATTEMPT_H

#include "replay/engine/session.h"

/* How far an attempt got. All but the first come with an error. */
enum kt_attempt_status {
    KT_ATTEMPT_RAN, /* perhaps into a fault or a hang */
    KT_ATTEMPT_DOES_NOT_LOAD,
    KT_ATTEMPT_DOES_NOT_FIT, /* the code has other parameters or variables than the case */
    KT_ATTEMPT_REFUSED,      /* the GPU does not take the launch */
    KT_ATTEMPT_FAILED,       /* for a reason that has nothing to do with the code */
};

struct kt_attempt {
    struct kt_run_result run;
    struct kt_comparison memory; /* empty after a fault or a hang */
};

enum kt_attempt_status kt_attempt(struct kt_session *session, const struct kt_code *code,
                                  uint64_t timeout, const struct kt_compare_options *compare,
                                  struct kt_attempt *attempt, struct kt_error *err);

/* The fingerprints of the attempts that ran to their end. free(items) ends it. */
struct kt_outputs {
    uint64_t *items;
    size_t count, capacity;
};

int kt_outputs_add(struct kt_outputs *outputs, uint64_t fingerprint, struct kt_error *err);
uint64_t kt_outputs_distinct(struct kt_outputs *outputs);

#endif
