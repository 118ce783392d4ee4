#include "tracer/watch/nan_findings.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tracer/capture/staging.h"
#include "tracer/core/findings.h"
#include "tracer/core/state.h"

struct kept {
    uint64_t launch;
    enum kt_support support;
    bool passed_on;
};

static KT_ARRAY(struct kept) kept; /* in the order of the launches */
static atomic_bool exist, are_final, suffice;

static bool is_full(void)
{
    return kept.count >= kt_max(kt_tracer.options.count, 1);
}

/* A suspect whose values have spread is real, and came first, so only proof replaces it. */
static bool can_replace(enum kt_support support, const struct kept *earlier)
{
    return support > earlier->support && (!earlier->passed_on || support == KT_SUPPORT_PROVEN);
}

/* Returns the latest of the weakest findings that this support can replace, or NULL. */
static struct kept *find_weakest(enum kt_support support)
{
    struct kept *weakest = NULL;
    KT_EACH (earlier, kept)
        if (can_replace(support, earlier) && (!weakest || earlier->support <= weakest->support))
            weakest = earlier;
    return weakest;
}

bool kt_nan_findings_want(enum kt_support support)
{
    return !is_full() || find_weakest(support);
}

static void update_state(void)
{
    bool all_proven = is_full(), all_credible = is_full();
    KT_EACH (finding, kept) {
        all_proven &= finding->support == KT_SUPPORT_PROVEN;
        all_credible &= finding->support >= KT_SUPPORT_GUESSED || finding->passed_on;
    }
    are_final = all_proven;
    suffice = all_credible;
}

void kt_nan_findings_keep(const struct kt_nan_finding *finding)
{
    struct kt_finding_row row = finding->row;
    struct kept *replaced = is_full() ? find_weakest(finding->support) : NULL;
    char ending[64] = "";
    if (replaced) {
        row.other_launch = replaced->launch;
        snprintf(ending, sizeof(ending), "; it replaces the weaker suspect, launch %" PRIu64,
                 replaced->launch);
        kept.count--;
        memmove(replaced, replaced + 1,
                (size_t)(kept.items + kept.count - replaced) * sizeof(*replaced));
    }
    row.certainty =
        finding->support == KT_SUPPORT_PROVEN ? KT_CERTAINTY_PROVEN : KT_CERTAINTY_SUSPECTED;
    kt_findings_report(row, "%s%s", finding->row.text, ending);
    if (row.other_launch)
        kt_staging_withdraw(row.other_launch);
    struct kept *place = KT_PUSH(kept);
    if (place)
        *place = (struct kept){ .launch = row.launch,
                                .support = finding->support,
                                .passed_on = finding->passed_on };
    exist = true;
    update_state();
}

void kt_nan_findings_note_spread(void)
{
    KT_EACH (finding, kept)
        finding->passed_on = true;
    update_state();
}

bool kt_nan_findings_exist(void)
{
    return exist;
}

bool kt_nan_findings_are_final(void)
{
    return are_final;
}

bool kt_nan_findings_suffice(void)
{
    return suffice;
}
