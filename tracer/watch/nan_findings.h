/* Keeps the best-supported findings of --on-nan and --on-inf: one, or as many as --count says. Each
 * has a capture, which is withdrawn if a better finding replaces it. A replaced finding stays in
 * the trace, where the row that replaces it names it as its other launch. The caller has closed the
 * gate, or the process is ending. */
#ifndef KT_NAN_FINDINGS_H
#define KT_NAN_FINDINGS_H

#include "common/format/schema.h"

/* The evidence that a launch is the origin of a value, from the weakest to the strongest. */
enum kt_support {
    KT_SUPPORT_HELD,     /* its inputs already held such values */
    KT_SUPPORT_ISOLATED, /* it wrote so few, of a guessed type, that they may be other data */
    KT_SUPPORT_GUESSED,  /* the type is a guess */
    KT_SUPPORT_DECLARED, /* the type is known, but the launch may have read what was not searched */
    KT_SUPPORT_PROVEN,
};

struct kt_nan_finding {
    struct kt_finding_row row; /* without its certainty and its other launch */
    enum kt_support support;
    bool passed_on; /* a later launch spread its values, which shows that they are floats */
};

/* Returns whether a finding with this support would be kept. */
bool kt_nan_findings_want(enum kt_support support);
/* Reports and keeps a finding that is wanted. The caller publishes its capture. */
void kt_nan_findings_keep(const struct kt_nan_finding *finding);
/* Notes that a launch has passed on a value from its inputs. */
void kt_nan_findings_note_spread(void);

/* Any thread may call these three. */
bool kt_nan_findings_exist(void);
/* Returns whether no later finding can replace any, because all are proven. */
bool kt_nan_findings_are_final(void);
/* Returns whether there are as many as were asked for, and each is good enough for --kill. */
bool kt_nan_findings_suffice(void);

#endif
