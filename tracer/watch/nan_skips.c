#include "tracer/watch/nan_skips.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common/util/numbers.h"
#include "tracer/core/unwatched.h"
#include "tracer/core/warnings.h"

#define NAMES_SHOWN 6
#define INDIRECT "the kernel is given an array of pointers, and writes through those are not seen"

static const struct {
    const char *outcome, *reason;
    bool may_hide_values;
} kinds[] = {
    [KT_SKIP_NO_FLOATS] = { .outcome = "needed no check",
                            .reason = "their types show no floats that they may write" },
    [KT_SKIP_UNTYPED] = { .outcome = "went unchecked",
                          .reason = "the kernel has no types; --on-nan=TYPE and --as give them",
                          .may_hide_values = true },
    [KT_SKIP_MISTYPED] = { .outcome = "went unchecked",
                           .reason = "the kernel's name suggested another type than its result had",
                           .may_hide_values = true },
    [KT_SKIP_INDIRECT] = { .outcome = "went unchecked",
                           .reason = INDIRECT,
                           .may_hide_values = true },
    [KT_SKIP_NO_ROOM] = { .outcome = "went unchecked",
                          .reason = "the shadow is too small; --shadow sets its size",
                          .may_hide_values = true },
    [KT_SKIP_UNFINISHED] = { .outcome = "went unchecked",
                             .reason = "the GPU was still busy after --wait",
                             .may_hide_values = true },
    [KT_SKIP_PARTLY_TYPED] = { .outcome = "were checked only in part",
                               .reason = "some pointers have no types; --on-nan=TYPE and --as give "
                                         "them" },
    [KT_SKIP_PARTLY_INDIRECT] = { .outcome = "were checked only in part", .reason = INDIRECT },
    [KT_SKIP_WROTE_OUTSIDE] = { "were checked only in part",
                                "the kernel wrote further from its pointers than the shadow "
                                "reaches",
                                true },
    [KT_SKIP_INTENDED] = { .outcome = "were passed over",
                           .reason = "they are fills, or write such values by design, as their "
                                     "names tell" },
    [KT_SKIP_NAMED_AS_FILL] = { .outcome = "wrote such values but were passed over",
                                .reason = "only their names suggest that they are fills; select "
                                          "one with -k NAME to have it reported" },
    [KT_SKIP_PASSED_ON] = { .outcome = "were passed over",
                            .reason = "they wrote only infinities that their inputs held, such as "
                                      "a mask's" },
};
_Static_assert(KT_COUNT(kinds) == KT_SKIP_COUNT, "give the new kind of skip a row");

static struct tally {
    uint64_t launches;
    const char *names[NAMES_SHOWN + 1]; /* the last only shows that there are more */
} tallies[KT_SKIP_COUNT];
static uint64_t launches;
static uint64_t first_with_windows; /* the id of a launch, or 0 */

void kt_nan_skips_count_launch(void)
{
    launches++;
}

void kt_nan_skips_add(enum kt_skip skip, const struct kt_launch *launch)
{
    const char *name = launch->kernel->name_entry->name.label, **names = tallies[skip].names;
    size_t i = 0;
    while (i < NAMES_SHOWN && names[i] && strcmp(names[i], name) != 0)
        i++;
    names[i] = name;
    tallies[skip].launches++;
    if (kinds[skip].may_hide_values)
        kt_unwatched_add(launch->id, name, kinds[skip].reason);
}

void kt_nan_skips_note_windows(const struct kt_launch *launch, uint64_t size)
{
    if (first_with_windows)
        return;
    kt_note("some launches point into more memory than can be read for each, so only the first "
            "%s after each of their pointers is checked",
            kt_size_text(size).text);
    first_with_windows = launch->id;
}

void kt_nan_skips_describe_writer(const struct kt_launch *launch, char *text, size_t size)
{
    struct kt_unwatched latest = kt_unwatched_latest();
    text[0] = '\0';
    if (latest.reason)
        snprintf(text, size, "earlier work was not watched (last at launch %" PRIu64 ": %.200s)",
                 latest.launch, latest.reason);
    else if (launch->id > launches)
        snprintf(text, size, "earlier launches were not selected, and so not watched");
    else if (tallies[KT_SKIP_PARTLY_TYPED].launches ||
             (first_with_windows && first_with_windows != launch->id))
        snprintf(text, size, "earlier launches were checked only in part");
}

void kt_nan_skips_report(void)
{
    static atomic_bool reported;
    if (atomic_exchange(&reported, true))
        return;
    for (size_t skip = 0; skip < KT_SKIP_COUNT; skip++) {
        const struct tally *tally = &tallies[skip];
        char names[NAMES_SHOWN * 104] = "";
        size_t used = 0;
        for (size_t i = 0; i < NAMES_SHOWN && tally->names[i]; i++)
            used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%.100s", i ? ", " : "",
                                     tally->names[i]);
        if (tally->launches)
            kt_note("%" PRIu64 " of %" PRIu64 " launches %s (%s%s): %s", tally->launches, launches,
                    kinds[skip].outcome, names, tally->names[NAMES_SHOWN] ? " and others" : "",
                    kinds[skip].reason);
    }
}
