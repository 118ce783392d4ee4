#include "tools/ui/search.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/config/place.h"
#include "common/config/selection.h"
#include "common/cuda/name_match.h"
#include "common/read/run_view.h"

#define BLOCK_ROWS 4096 /* the trace reader's block size, so each block is read once */

struct range {
    uint64_t least, greatest;
};

struct ranked {
    uint64_t time, row;
};

struct kt_search {
    struct kt_trace *trace;
    char query[KT_SEARCH_TEXT_LIMIT + 1];
    bool slowest, matches_all, failed, captured_only, recorded_only;
    bool *ruled_out; /* for each kernel */
    struct range id, nth, stream, thread, time, step;
    KT_ARRAY(struct kt_place) places;
    KT_ARRAY(uint64_t) captured;
    const struct kt_recorded_ids *recorded;

    uint64_t done, count;
    KT_ARRAY(uint64_t) before;               /* the number of matches before each block */
    struct ranked ranking[KT_SLOWEST_LIMIT]; /* the slowest first */
};

static const struct {
    const char *prefix;
    size_t range;
} number_terms[] = {
    { "#", offsetof(struct kt_search, id) },
    { "nth:", offsetof(struct kt_search, nth) },
    { "stream:", offsetof(struct kt_search, stream) },
    { "thread:", offsetof(struct kt_search, thread) },
    { "step:", offsetof(struct kt_search, step) },
};

static void narrow(struct range *range, uint64_t least, uint64_t greatest)
{
    *range = (struct range){ kt_max(range->least, least), kt_min(range->greatest, greatest) };
}

/* Parses N, N-M, or N- for a range with no end. */
static int parse_range(const char *word, const char *text, struct range *range,
                       struct kt_error *err)
{
    char *end;
    uint64_t least = strtoull(text, &end, 10), greatest = least;
    if (end[0] == '-' && end[1])
        greatest = strtoull(end + 1, &end, 10);
    else if (end[0] == '-' && end++)
        greatest = UINT64_MAX;
    if (*text < '0' || *text > '9' || *end)
        return kt_fail(err, "'%s' needs a number, or a range such as 10-20", word);
    narrow(range, least, greatest);
    return 0;
}

static int parse_time(const char *word, struct range *range, struct kt_error *err)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = { { "ns", 1 }, { "us", 1e3 }, { "µs", 1e3 }, { "ms", 1e6 }, { "s", 1e9 } };
    char *unit;
    double number = strtod(word + 1, &unit);
    for (size_t i = 0; unit > word + 1 && number >= 0 && i < KT_COUNT(units); i++) {
        double limit = number * units[i].nanoseconds + 0.5;
        if (strcmp(unit, units[i].name) != 0 || limit > (double)INT64_MAX)
            continue;
        /* A launch with no GPU times has the duration 0, and matches neither > nor <. */
        if (*word == '>')
            narrow(range, (uint64_t)limit + 1, UINT64_MAX);
        else
            narrow(range, 1, kt_max((uint64_t)limit, 1) - 1);
        return 0;
    }
    return kt_fail(err, "'%s' needs a time in ns, us, ms or s, such as %c50us", word, *word);
}

static void narrow_kernels(struct kt_search *search, const char *word)
{
    bool whole = kt_starts_with(word, "kernel:");
    for (uint32_t i = 0; i < kt_trace_index(search->trace)->kernels.count; i++) {
        const struct kt_name *name = kt_trace_kernel_name(search->trace, i);
        search->ruled_out[i] |= whole ? !kt_name_matches(name, word + strlen("kernel:"))
                                      : !strcasestr(name->full, word) &&
                                            !strcasestr(name->label, word) &&
                                            strcmp(name->mangled, word) != 0;
    }
}

static int parse_place(struct kt_search *search, const char *text, struct kt_error *err)
{
    struct kt_place *place = KT_PUSH(search->places);
    return place ? kt_place_parse(text, place, err) : kt_no_memory(err);
}

static int parse_word(struct kt_search *search, const char *word, struct kt_error *err)
{
    for (size_t i = 0; i < KT_COUNT(number_terms); i++)
        if (kt_starts_with(word, number_terms[i].prefix))
            return parse_range(word, word + strlen(number_terms[i].prefix),
                               (struct range *)((char *)search + number_terms[i].range), err);
    /* Kernels in the namespace "at::" are PyTorch's own. */
    if (kt_starts_with(word, "at:") && !kt_starts_with(word, "at::"))
        return parse_place(search, word + strlen("at:"), err);
    /* A digit must follow, because a word such as "<float" is a part of a kernel's name. */
    if ((*word == '>' || *word == '<') && word[1] && strchr("0123456789.", word[1]))
        return parse_time(word, &search->time, err);
    if (strcmp(word, "is:failed") == 0)
        search->failed = true;
    else if (strcmp(word, "is:captured") == 0)
        search->captured_only = true;
    else if (strcmp(word, "is:recorded") == 0)
        search->recorded_only = true;
    else
        narrow_kernels(search, word);
    return 0;
}

static int parse(struct kt_search *search, const struct kt_search_terms *terms,
                 struct kt_error *err)
{
    char words[sizeof(search->query)], *rest;
    size_t kernels = kt_trace_index(search->trace)->kernels.count;
    if (strlen(terms->query) > KT_SEARCH_TEXT_LIMIT)
        return kt_fail(err, "a search has at most %d bytes", KT_SEARCH_TEXT_LIMIT);
    snprintf(search->query, sizeof(search->query), "%s", terms->query);
    memcpy(words, search->query, sizeof(words));
    if (!(search->ruled_out = calloc(kernels + 1, sizeof(bool))) ||
        (terms->captured_count && !KT_EXTEND(search->captured, terms->captured_count)))
        return kt_no_memory(err);
    for (size_t i = 0; i < terms->captured_count; i++)
        search->captured.items[i] = terms->captured[i];
    search->id = search->nth = search->stream = search->thread = search->time = search->step =
        (struct range){ 0, UINT64_MAX };
    search->recorded = terms->recorded;
    search->slowest = terms->slowest;
    search->matches_all = !terms->slowest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        search->matches_all = false;
        if (parse_word(search, word, err) < 0)
            return -1;
    }
    /* In these cases the result is known without scanning any row. */
    if (search->matches_all || !memchr(search->ruled_out, false, kernels) ||
        (search->captured_only && !search->captured.count) ||
        (search->recorded_only && !search->recorded->ids.count))
        search->done = kt_trace_launch_count(search->trace);
    search->count = search->matches_all ? search->done : 0;
    return 0;
}

int kt_search_new(struct kt_trace *trace, const struct kt_search_terms *terms,
                  struct kt_search **out, struct kt_error *err)
{
    struct kt_search *search = calloc(1, sizeof(*search));
    if (!search)
        return kt_no_memory(err);
    search->trace = trace;
    if (parse(search, terms, err) < 0) {
        kt_search_free(search);
        return -1;
    }
    *out = search;
    return 0;
}

void kt_search_free(struct kt_search *search)
{
    if (!search)
        return;
    free(search->ruled_out);
    free(search->places.items);
    free(search->captured.items);
    free(search->before.items);
    free(search);
}

bool kt_search_is_for(const struct kt_search *search, const struct kt_search_terms *terms)
{
    return search->slowest == terms->slowest && strcmp(search->query, terms->query) == 0 &&
           (!search->captured_only || search->captured.count == terms->captured_count);
}

static bool holds(struct range range, uint64_t value)
{
    return range.least <= value && value <= range.greatest;
}

static uint64_t gpu_time(const struct kt_call *call)
{
    return call->gpu_end > call->gpu_start ? call->gpu_end - call->gpu_start : 0;
}

/* Finding where a launch came from reads further tables, so only a search that needs it does. */
static bool is_at_place(const struct kt_search *search, const struct kt_launch_row *launch)
{
    bool names_step = search->step.least || search->step.greatest != UINT64_MAX;
    if (!names_step && !search->places.count)
        return true;
    const struct kt_where *where = kt_launch_where(search->trace, launch);
    KT_EACH (place, search->places)
        if (!kt_place_has_launch(place, where))
            return false;
    return holds(search->step, where->step);
}

static bool matches(const struct kt_search *search, const struct kt_launch_row *launch)
{
    const struct kt_call *call = &launch->call;
    return !search->ruled_out[launch->kernel] && holds(search->id, launch->id) &&
           holds(search->nth, launch->nth) && holds(search->stream, call->stream) &&
           holds(search->thread, call->thread) && holds(search->time, gpu_time(call)) &&
           (!search->failed || call->status) &&
           (!search->captured_only ||
            bsearch(&launch->id, search->captured.items, search->captured.count, sizeof(uint64_t),
                    kt_by_number)) &&
           (!search->recorded_only || kt_recorded_ids_has(search->recorded, launch->id)) &&
           is_at_place(search, launch);
}

static void rank(struct kt_search *search, struct ranked launch)
{
    size_t low = 0, high = search->count;
    if (high == KT_SLOWEST_LIMIT && launch.time <= search->ranking[high - 1].time)
        return;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (search->ranking[middle].time >= launch.time)
            low = middle + 1;
        else
            high = middle;
    }
    search->count = kt_min(search->count + 1, KT_SLOWEST_LIMIT);
    memmove(search->ranking + low + 1, search->ranking + low,
            (search->count - 1 - low) * sizeof(launch));
    search->ranking[low] = launch;
}

int kt_search_advance(struct kt_search *search, uint64_t deadline, struct kt_error *err)
{
    uint64_t rows = kt_trace_launch_count(search->trace);
    for (; search->done < rows; search->done++) {
        if (search->done == search->before.count * BLOCK_ROWS) {
            if (search->done && kt_steady_clock() > deadline)
                break;
            if (!KT_PUSH(search->before))
                return kt_no_memory(err);
            search->before.items[search->before.count - 1] = search->count;
        }
        const struct kt_launch_row *launch = kt_trace_launch(search->trace, search->done, err);
        if (!launch)
            return -1;
        if (!matches(search, launch))
            continue;
        if (search->slowest)
            rank(search, (struct ranked){ gpu_time(&launch->call), search->done });
        else
            search->count++;
    }
    return 0;
}

uint64_t kt_search_progress(const struct kt_search *search)
{
    return search->done;
}

uint64_t kt_search_count(const struct kt_search *search)
{
    return search->count;
}

int kt_search_rows(struct kt_search *search, uint64_t first, size_t count, uint64_t *rows,
                   struct kt_error *err)
{
    if (search->matches_all || search->slowest) {
        for (size_t i = 0; i < count; i++)
            rows[i] = search->slowest ? search->ranking[first + i].row : first + i;
        return 0;
    }
    for (size_t block = 0, found = 0; found < count && block < search->before.count; block++) {
        uint64_t match = search->before.items[block], end = block + 1 < search->before.count
                                                                ? search->before.items[block + 1]
                                                                : search->count;
        for (uint64_t row = block * BLOCK_ROWS;
             first + found < end && found < count && row < search->done; row++) {
            const struct kt_launch_row *launch = kt_trace_launch(search->trace, row, err);
            if (!launch)
                return -1;
            if (matches(search, launch) && match++ >= first)
                rows[found++] = row;
        }
    }
    return 0;
}
