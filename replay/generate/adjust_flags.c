#include "replay/generate/adjust_flags.h"

#include <stdlib.h>

#define FAST_MATH "--use_fast_math"
#define FLUSH "-ftz=true"
#define BUILD_LIMIT 6

enum direction { FEWER = -1, EQUAL = 0, MORE = 1 };

/* A change is tried if the recorded PTX has more or fewer of a trait than the rebuilt. One
 * for EQUAL is an option of ptxas, which makes other machine code from the same PTX. */
static const struct change {
    const char *added, *removed; /* either may be NULL */
    const char *topic;           /* the change is not made if the user's own flags hold this */
    enum kt_ptx_trait trait;
    enum direction direction;
    bool is_common; /* it is tried even if there is no PTX to suggest it */
} changes[] = {
    { "-DNDEBUG", NULL, "NDEBUG", KT_PTX_ASSERTION, FEWER, true },
    { NULL, "-DNDEBUG", "NDEBUG", KT_PTX_ASSERTION, MORE, false },
    { FLUSH, FAST_MATH, "fast_math", KT_PTX_FLUSHING, MORE, false },
    { FAST_MATH, NULL, "fast_math", KT_PTX_FLUSHING, MORE, true },
    { FAST_MATH, FLUSH, "ftz", KT_PTX_FLUSHING, FEWER, false },
    { NULL, FAST_MATH, "fast_math", KT_PTX_KEEPING, MORE, false },
    { "-prec-div=false", NULL, "prec-div", KT_PTX_EXACT_DIVISION, FEWER, false },
    { "-prec-div=true", NULL, "prec-div", KT_PTX_EXACT_DIVISION, MORE, false },
    { "-prec-sqrt=false", NULL, "prec-sqrt", KT_PTX_EXACT_ROOT, FEWER, false },
    { "-prec-sqrt=true", NULL, "prec-sqrt", KT_PTX_EXACT_ROOT, MORE, false },
    { "-fmad=false", NULL, "fmad", KT_PTX_UNFUSED, MORE, true },
    { "--restrict", NULL, "restrict", KT_PTX_READ_ONLY_LOAD, MORE, true },
    { "--extra-device-vectorization", NULL, "vectorization", KT_PTX_VECTOR_ACCESS, MORE, false },
    { "--restrict", NULL, "restrict", KT_PTX_INSTRUCTION, FEWER, false },
    { FAST_MATH, NULL, "fast_math", KT_PTX_INSTRUCTION, FEWER, false },
    { "-Xptxas=-O1", NULL, "ptxas", KT_PTX_INSTRUCTION, EQUAL, false },
    { "-Xptxas=-O0", NULL, "ptxas", KT_PTX_INSTRUCTION, EQUAL, false },
    { "-Xptxas=-O2", NULL, "ptxas", KT_PTX_INSTRUCTION, EQUAL, false },
};

static bool has_ptx(const struct kt_source_search *search)
{
    return search->origin.build.traits.counts[KT_PTX_INSTRUCTION] > 0;
}

static bool is_worth_trying(const struct kt_source_search *search, const struct change *change,
                            const struct kt_flags *flags, const struct kt_build_attempt *attempt)
{
    const char *users = search->origin.hints.nvcc_flags;
    if ((users && strstr(users, change->topic)) ||
        (change->added && kt_strlist_contains(&flags->words, change->added)) ||
        (change->removed && !kt_strlist_contains(&flags->words, change->removed)))
        return false;
    if (change->direction == EQUAL &&
        (search->origin.build.has_ptxas_options || attempt->match != KT_OTHER_INSTRUCTIONS))
        return false;
    return has_ptx(search) ? kt_order(search->origin.build.traits.counts[change->trait],
                                      attempt->traits.counts[change->trait]) == change->direction
                           : change->is_common;
}

static int copy_changed(const struct kt_strlist *from, const struct change *change,
                        struct kt_strlist *to)
{
    *to = (struct kt_strlist){ 0 };
    KT_EACH (word, *from)
        if (!(change->removed && strcmp(*word, change->removed) == 0) &&
            kt_strlist_add(to, *word, SIZE_MAX) < 0)
            return -1;
    return change->added ? kt_paths_add(to, change->added) : 0;
}

/* Some flags, and what they built. */
struct trial {
    struct kt_flags flags;
    struct kt_build_attempt attempt;
};

static void free_trial(struct trial *trial)
{
    kt_flags_free(&trial->flags);
    kt_attempt_free(&trial->attempt);
}

static void build_changed(struct kt_source_search *search, struct kt_source_candidate *c,
                          const struct kt_flags *flags, const struct change *change,
                          struct trial *trial)
{
    struct kt_flags original = c->unit.flags;
    *trial = (struct trial){ .flags = *flags };
    if ((copy_changed(&flags->words, change, &trial->flags.words) |
         copy_changed(&flags->inferred, change, &trial->flags.inferred)) < 0)
        return;
    c->unit.flags = trial->flags;
    kt_attempt_build(search, c, &trial->attempt, c->chosen->mode, c->chosen->cut);
    c->unit.flags = original;
}

/* One of several missing flags brings the PTX nearer, though the machine code still differs. */
static bool is_nearer(const struct kt_source_search *search, const struct kt_build_attempt *a,
                      const struct kt_build_attempt *b)
{
    const struct kt_ptx_traits *recorded = &search->origin.build.traits;
    return a->match != b->match ? a->match > b->match
                                : has_ptx(search) && kt_ptx_distance(recorded, &a->traits) <
                                                         kt_ptx_distance(recorded, &b->traits);
}

static bool are_alike(const struct change *a, const struct change *b)
{
    return a->added && b->added && !strcmp(a->added, b->added) && !a->removed && !b->removed;
}

bool kt_adjust_flags(struct kt_source_search *search, struct kt_source_candidate *c)
{
    struct trial best = { 0 }, next;
    const struct kt_flags *flags = &c->unit.flags;
    const struct kt_build_attempt *attempt = c->chosen;
    bool tried[KT_COUNT(changes)] = { false };
    for (size_t i = 0, builds = 0;
         i < KT_COUNT(changes) && builds < BUILD_LIMIT && attempt->match != KT_IDENTICAL &&
         !kt_search_is_obstructed(search);
         i++) {
        if (tried[i] || !is_worth_trying(search, &changes[i], flags, attempt))
            continue;
        for (size_t other = 0; other < KT_COUNT(changes); other++)
            tried[other] |= are_alike(&changes[i], &changes[other]);
        builds++;
        build_changed(search, c, flags, &changes[i], &next);
        if (!is_nearer(search, &next.attempt, attempt)) {
            free_trial(&next);
            continue;
        }
        free_trial(&best);
        best = next;
        flags = &best.flags;
        attempt = &best.attempt;
    }
    bool better = best.attempt.match > c->match;
    if (better) {
        free_trial(&(struct trial){ c->unit.flags, *c->chosen });
        c->unit.flags = best.flags;
        *c->chosen = best.attempt;
        c->match = best.attempt.match;
    } else {
        free_trial(&best);
    }
    return better;
}
