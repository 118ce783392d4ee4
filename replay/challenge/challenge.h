/* Tells code that is right from code that is lucky. After the judge has passed it on the recorded
 * memory, the judge sees it again with its outputs poisoned, and perhaps with its inputs perturbed.
 * docs/testing.md has the rules. */
#ifndef KT_CHALLENGE_H
#define KT_CHALLENGE_H

#include "replay/challenge/margins.h"
#include "replay/challenge/perturb.h"
#include "replay/challenge/poison.h"
#include "replay/engine/judge.h"

/* What has been worked out about one case, for any code. All zeros is empty. */
struct kt_challenge {
    bool has_usage, is_guess, has_poison, has_margins;
    struct kt_usage usage;
    struct kt_error why_guess, no_poison, no_perturbed; /* an empty message for no failure */
    struct kt_variation poison;
    struct kt_margins margins; /* which are a part of that variation */
    struct kt_perturbed perturbed[KT_PERTURBATION_COUNT];
    size_t perturbed_count; /* of those that have been made */
};

struct kt_challenge_request {
    struct kt_session *session;
    const struct kt_capture *capture; /* of one launch */
    const struct kt_judge_options *options;
    const struct kt_code_finder *finder;
    const struct kt_error *no_sanitizer; /* why it has not been started, or NULL */
};

/* Does what kt_judge() does, and then what the options ask for beyond that. */
int kt_challenge_judge(struct kt_challenge *challenge, const struct kt_challenge_request *request,
                       struct kt_report *report, struct kt_error *err);
void kt_challenge_free(struct kt_challenge *challenge);

#endif
