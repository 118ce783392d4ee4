#include "tools/analysis/diff_writes.h"

/* Consecutive regions of one allocation, joined into one. */
struct view {
    size_t first, end; /* indexes of the regions */
    struct kt_region_row sums;
    bool has_span; /* false if the changes have bytes between them whose sum is not known */
};

/* The views of one pointer in both runs, which next_views() steps through. */
struct walk {
    const struct kt_regions *launches;
    size_t anchors[2]; /* the indexes of the pointer's own regions */
    struct view views[2];
    enum { WALK_NEW, WALK_GROWING, WALK_ENDED } state;
};

static bool has_changes(const struct kt_region_row *region)
{
    return region->end != 0;
}

static bool sums_match(const uint64_t a[KT_SUM_FORMS], const uint64_t b[KT_SUM_FORMS])
{
    return a[KT_SUM_EXACT] == b[KT_SUM_EXACT] || a[KT_SUM_MASKED] == b[KT_SUM_MASKED];
}

static void add_sum(uint64_t total[KT_SUM_FORMS], const uint64_t sum[KT_SUM_FORMS], uint64_t weight)
{
    for (size_t form = 0; form < KT_SUM_FORMS; form++)
        total[form] += sum[form] * weight;
}

static enum kt_coverage joined_coverage(const struct kt_region_row *a,
                                        const struct kt_region_row *b)
{
    if (a->coverage == KT_COVERAGE_COARSE || b->coverage == KT_COVERAGE_COARSE)
        return KT_COVERAGE_COARSE;
    if (a->coverage == b->coverage && a->end == a->size && b->first == 0)
        return a->coverage;
    return KT_COVERAGE_SPARSE;
}

/* Extends the span and the zeros around it over the region that follows the view. */
static void join_span(struct view *view, const struct kt_region_row *next)
{
    struct kt_region_row *sums = &view->sums;
    uint64_t border = sums->size;
    bool zeros_reach_border = sums->zeros_end == border;
    if (!has_changes(next)) {
        if (zeros_reach_border)
            sums->zeros_end = border + next->zeros_end;
        return;
    }
    bool only_zeros_between = zeros_reach_border && next->zeros_first == 0;
    if (has_changes(sums)) {
        view->has_span = view->has_span && only_zeros_between;
        sums->coverage = joined_coverage(sums, next);
    } else {
        sums->zeros_first = only_zeros_between ? 0 : border + next->zeros_first;
        sums->first = border + next->first;
        sums->coverage = next->coverage;
    }
    sums->end = border + next->end;
    sums->zeros_end = border + next->zeros_end;
}

static bool can_grow(const struct view *view, const struct kt_regions *launch)
{
    return view->end < launch->count &&
           launch->items[view->end].allocation == launch->items[view->first].allocation;
}

static void grow(struct view *view, const struct kt_regions *launch)
{
    const struct kt_region_row *next = &launch->items[view->end++];
    struct kt_region_row *sums = &view->sums;
    uint64_t weight = kt_sum_weight(sums->size / 4);
    if (has_changes(next)) {
        memcpy(sums->prefix, sums->after, sizeof(sums->prefix));
        add_sum(sums->prefix, next->prefix, weight);
        sums->whole_words = next->whole_words && (sums->whole_words || !has_changes(sums));
    }
    join_span(view, next);
    add_sum(sums->before, next->before, weight);
    add_sum(sums->after, next->after, weight);
    add_sum(sums->span, next->span, weight);
    add_sum(sums->words, next->words, weight);
    add_sum(sums->bytes, next->bytes, weight);
    sums->numbers += next->numbers * weight;
    sums->word_mask += next->word_mask * weight;
    sums->byte_mask += next->byte_mask * weight;
    sums->size += next->size;
}

static struct view view_of_region(const struct kt_regions *launch, size_t index)
{
    return (struct view){
        .first = index, .end = index + 1, .sums = launch->items[index], .has_span = true
    };
}

static struct view view_of_allocation(const struct kt_regions *launch, size_t index)
{
    while (index > 0 && launch->items[index - 1].allocation == launch->items[index].allocation)
        index--;
    struct view view = view_of_region(launch, index);
    while (can_grow(&view, launch))
        grow(&view, launch);
    return view;
}

/* Begins a walk from a region of the first launch. Returns false if the second launch has no such
 * pointer, or one with another alignment, whose words would hold other bytes. */
static bool begin_walk(struct walk *walk, const struct kt_regions launches[2], size_t index)
{
    const struct kt_region_row *a = &launches[0].items[index];
    for (size_t i = 0; a->argument != KT_NO_ARGUMENT && i < launches[1].count; i++) {
        /* The counterpart usually has the same index, so the search starts there. */
        size_t other = (index + i) % launches[1].count;
        const struct kt_region_row *b = &launches[1].items[other];
        if (b->argument == a->argument && b->argument_offset == a->argument_offset) {
            *walk = (struct walk){ .launches = launches, .anchors = { index, other } };
            return a->skew == b->skew;
        }
    }
    return false;
}

/* Returns whether the pointer lies at different offsets in its allocations. */
static bool has_moved(const struct walk *walk)
{
    return walk->launches[0].items[walk->anchors[0]].offset !=
           walk->launches[1].items[walk->anchors[1]].offset;
}

/* Moves to the next pair of views, and returns false when there is none. The shorter view grows
 * first, so the two meet at every size that they have in common. */
static bool next_views(struct walk *walk)
{
    const struct kt_regions *launches = walk->launches;
    struct view *views = walk->views;
    if (walk->state == WALK_ENDED)
        return false;
    if (walk->state == WALK_NEW) {
        for (size_t i = 0; i < 2; i++)
            views[i] = view_of_region(&launches[i], walk->anchors[i]);
        walk->state = WALK_GROWING;
        return true;
    }
    size_t side = views[0].sums.size <= views[1].sums.size ? 0 : 1;
    if (!can_grow(&views[side], &launches[side]))
        side = 1 - side;
    if (can_grow(&views[side], &launches[side])) {
        grow(&views[side], &launches[side]);
        return true;
    }
    /* Whole allocations line up only if the pointer lies equally far into both. */
    walk->state = WALK_ENDED;
    if (has_moved(walk))
        return false;
    for (size_t i = 0; i < 2; i++)
        views[i] = view_of_allocation(&launches[i], walk->anchors[i]);
    return true;
}

/* A sum of zeros is 0, so a span's sum also stands for a longer span that adds only zeros. */
static bool span_reaches(const struct kt_region_row *region, const struct kt_region_row *other)
{
    return !has_changes(other) ||
           (region->zeros_first <= other->first && other->end <= region->zeros_end);
}

static bool prefix_reaches(const struct kt_region_row *region, const struct kt_region_row *other)
{
    return kt_round_up(other->end, 4) <= kt_max(kt_round_up(region->end, 4), region->zeros_end);
}

static bool wrote_changed_bytes(const struct kt_region_row *region)
{
    return region->coverage != KT_COVERAGE_COARSE;
}

static bool wrote_changed_words(const struct kt_region_row *region)
{
    return region->whole_words && wrote_changed_bytes(region);
}

static bool wrote_all_of(const struct kt_region_row *region, const struct kt_region_row *other)
{
    return region->coverage == KT_COVERAGE_DENSE &&
           (!has_changes(other) || (region->first <= other->first && other->end <= region->end));
}

/* A set of bytes that holds all changes of both launches. */
struct byte_set {
    bool comparable;           /* it is the same set in both runs */
    bool written;              /* one of the launches wrote each of its bytes */
    const uint64_t *values[2]; /* its sum after each launch */
};

/* A set holds all of a region's changes, so its sum changed by as much as the region's did. */
static bool held_the_same_before(const struct byte_set *set, const struct view views[2])
{
    uint64_t before[2][KT_SUM_FORMS];
    for (size_t i = 0; i < 2; i++)
        for (size_t form = 0; form < KT_SUM_FORMS; form++)
            before[i][form] =
                set->values[i][form] - views[i].sums.after[form] + views[i].sums.before[form];
    return sums_match(before[0], before[1]);
}

/* Where both launches stored addresses, neither form of a sum need match: the exact sums differ by
 * the addresses, and the masked ones by any number that looks like an address in one run only. */
static bool may_differ_only_in_addresses(const struct kt_region_row *a,
                                         const struct kt_region_row *b)
{
    return a->numbers == b->numbers && a->words[KT_SUM_EXACT] != a->words[KT_SUM_MASKED] &&
           b->words[KT_SUM_EXACT] != b->words[KT_SUM_MASKED];
}

static enum kt_writes compare_views(const struct view views[2])
{
    const struct kt_region_row *a = &views[0].sums, *b = &views[1].sums;
    /* Whole views may differ in size. Their sums then match only if the excess is all zeros. */
    const struct byte_set sets[] = {
        { .comparable = a->end <= b->size && b->end <= a->size, .values = { a->after, b->after } },
        { .comparable =
              views[0].has_span && views[1].has_span && span_reaches(a, b) && span_reaches(b, a),
          .written = wrote_all_of(a, b) || wrote_all_of(b, a),
          .values = { a->span, b->span } },
        { .comparable = prefix_reaches(a, b) && prefix_reaches(b, a),
          .values = { a->prefix, b->prefix } },
        { .comparable = a->word_mask == b->word_mask,
          .written = wrote_changed_words(a) || wrote_changed_words(b),
          .values = { a->words, b->words } },
        { .comparable = a->byte_mask == b->byte_mask,
          .written = wrote_changed_bytes(a) || wrote_changed_bytes(b),
          .values = { a->bytes, b->bytes } },
    };
    enum kt_writes verdict = KT_WRITES_UNDECIDED;
    for (const struct byte_set *set = sets; set < sets + KT_COUNT(sets); set++) {
        if (!set->comparable)
            continue;
        if (sums_match(set->values[0], set->values[1]))
            return KT_WRITES_AGREE;
        if (set->written || held_the_same_before(set, views))
            verdict = KT_WRITES_DIFFER;
    }
    return may_differ_only_in_addresses(a, b) ? KT_WRITES_UNDECIDED : verdict;
}

/* Which regions of each launch lie in a pair of views that agree. The other regions with changes
 * are called disputed. */
struct agreement {
    bool regions[2][KT_REGION_LIMIT];
};

static bool is_disputed(const struct kt_regions launches[2], const struct agreement *agreed,
                        size_t side, size_t index)
{
    return has_changes(&launches[side].items[index]) && !agreed->regions[side][index];
}

/* Returns whether a view holds changes that are marked in `agreed`. */
static bool holds_agreed_change(const struct walk *walk, const struct agreement *agreed)
{
    for (size_t side = 0; side < 2; side++)
        for (size_t i = walk->views[side].first; i < walk->views[side].end; i++)
            if (has_changes(&walk->launches[side].items[i]) && agreed->regions[side][i])
                return true;
    return false;
}

static bool all_changes_agree(const struct kt_regions launches[2], const struct agreement *agreed)
{
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < launches[side].count; i++)
            if (is_disputed(launches, agreed, side, i))
                return false;
    return true;
}

/* Tries the first `max_views` pairs of views of each pointer. */
static void mark_agreement(const struct kt_regions launches[2], size_t max_views,
                           struct agreement *agreed)
{
    struct walk walk;
    for (size_t index = 0; index < launches[0].count; index++) {
        if (!begin_walk(&walk, launches, index))
            continue;
        for (size_t count = 0; count < max_views && next_views(&walk); count++) {
            if (compare_views(walk.views) != KT_WRITES_AGREE)
                continue;
            for (size_t side = 0; side < 2; side++) {
                const struct view *view = &walk.views[side];
                memset(&agreed->regions[side][view->first], true, view->end - view->first);
            }
        }
    }
}

/* Of several equal pointers, only the last has a region that is not empty. */
static bool points_to_disputed(const struct walk *walk, const struct agreement *agreed, size_t side)
{
    const struct kt_regions *launch = &walk->launches[side];
    size_t index = walk->anchors[side];
    while (index + 1 < launch->count && !launch->items[index].size)
        index++;
    return is_disputed(walk->launches, agreed, side, index);
}

static bool follows_disputed(const struct walk *walk, const struct agreement *agreed, size_t side)
{
    const struct kt_region_row *regions = walk->launches[side].items;
    uint32_t allocation = regions[walk->anchors[side]].allocation;
    for (size_t i = walk->anchors[side]; i > 0 && regions[i - 1].allocation == allocation; i--)
        if (is_disputed(walk->launches, agreed, side, i - 1))
            return true;
    return false;
}

/* Returns whether the disputed changes of an allocation begin after this pointer in both runs. An
 * unused word seldom does that. */
static bool leads_the_disputed(const struct walk *walk, const struct agreement *agreed)
{
    return points_to_disputed(walk, agreed, 0) && !follows_disputed(walk, agreed, 0) &&
           points_to_disputed(walk, agreed, 1) && !follows_disputed(walk, agreed, 1);
}

/* Returns whether disputed changes may belong to a tensor that lies elsewhere in the other run. */
static bool has_disputed_moved(const struct kt_regions launches[2], const struct agreement *agreed)
{
    struct walk walk;
    for (size_t index = 0; index < launches[0].count; index++)
        if (begin_walk(&walk, launches, index) && has_moved(&walk) &&
            (points_to_disputed(&walk, agreed, 0) || points_to_disputed(&walk, agreed, 1)))
            return true;
    return false;
}

/* Views that differ are evidence only if they line up the same tensor in both runs. They do not if
 * their pointer is an unused word, or if they reach into a tensor that has moved. */
static bool find_difference(const struct kt_regions launches[2], const struct agreement *agreed)
{
    bool moved = has_disputed_moved(launches, agreed);
    struct walk walk;
    for (size_t index = 0; index < launches[0].count; index++) {
        if (!begin_walk(&walk, launches, index))
            continue;
        if ((moved || has_moved(&walk)) && !leads_the_disputed(&walk, agreed))
            continue;
        while (next_views(&walk))
            if (compare_views(walk.views) == KT_WRITES_DIFFER &&
                !holds_agreed_change(&walk, agreed))
                return true;
    }
    return false;
}

enum kt_writes kt_diff_writes(const struct kt_regions launches[2])
{
    struct agreement agreed;
    for (size_t side = 0; side < 2; side++)
        memset(agreed.regions[side], 0, launches[side].count * sizeof(bool));
    /* Most launches agree region by region, which spares joining any. */
    mark_agreement(launches, 1, &agreed);
    if (all_changes_agree(launches, &agreed))
        return KT_WRITES_AGREE;
    mark_agreement(launches, SIZE_MAX, &agreed);
    if (all_changes_agree(launches, &agreed))
        return KT_WRITES_AGREE;
    return find_difference(launches, &agreed) ? KT_WRITES_DIFFER : KT_WRITES_UNDECIDED;
}

/* Only the longest views count, which reach the ends of the allocations. A shorter one might end at
 * an unused word, in the middle of what the launch reads. Zeros add nothing to a sum, so the views
 * may differ in size. */
static bool leads_to_the_same_bytes(struct walk *walk)
{
    while (next_views(walk))
        continue;
    return sums_match(walk->views[0].sums.before, walk->views[1].sums.before);
}

bool kt_diff_same_memory_before(const struct kt_regions launches[2])
{
    struct walk walk;
    for (size_t index = 0; index < launches[0].count; index++)
        if (begin_walk(&walk, launches, index) && !leads_to_the_same_bytes(&walk))
            return false;
    return true;
}
