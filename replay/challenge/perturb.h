/* Changes the floats that a launch reads, and has the recorded code give the answer for them. */
#ifndef KT_PERTURB_H
#define KT_PERTURB_H

#include "replay/challenge/variation.h"

/* The gentle one comes first, because a kernel may not take what the other gives it. */
enum kt_perturbation {
    KT_PERTURB_SIZES, /* by up to a quarter */
    KT_PERTURB_SIGNS, /* that, some signs, and the zeros */
    KT_PERTURBATION_COUNT,
};

/* All zeros is empty. */
struct kt_perturbed {
    struct kt_variation variation;
    double magnitude; /* about the lower quartile of the floats in which its answer is new */
};

/* The same case always gets the same values. It fails if the recorded code does not run to its end
 * on them. */
int kt_perturb_make(struct kt_perturbed *perturbed, enum kt_perturbation kind,
                    struct kt_session *session, const struct kt_footprint *inputs, uint64_t timeout,
                    const struct kt_compare_options *compare, struct kt_error *err);

#endif
