#include "replay/worker/challenges.h"

#include <stdlib.h>

static uint64_t hash_of_types(const struct kt_compare_options *compare)
{
    double numbers[] = { compare->tolerant, compare->rtol, compare->atol, compare->default_type };
    uint64_t hash = kt_hash(numbers, sizeof(numbers));
    for (size_t i = 0; i < compare->view_count; i++) {
        const struct kt_view *view = &compare->views[i];
        uint64_t words[] = { hash, view->region, view->offset, view->count, view->type };
        hash = kt_hash(words, sizeof(words));
    }
    return hash;
}

struct kt_challenge *kt_challenges_find(struct kt_challenges *c,
                                        const struct kt_judge_request *request)
{
    const struct kt_case_location *location = &request->location;
    uint64_t place = kt_hash(location->path, strlen(location->path)) + location->suite_index,
             types = hash_of_types(&request->options.compare);
    c->keeps_all |= request->options.screens;
    if (!c->keeps_all && !kt_map_find(&c->by_case, place, types))
        kt_challenges_free(c);
    struct kt_map_entry *entry = kt_map_put(&c->by_case, place, types);
    if (entry && !entry->pointer)
        entry->pointer = calloc(1, sizeof(struct kt_challenge));
    return entry ? entry->pointer : NULL;
}

void kt_challenges_free(struct kt_challenges *c)
{
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&c->by_case, e));) {
        if (e->pointer)
            kt_challenge_free(e->pointer);
        free(e->pointer);
    }
    kt_map_clear(&c->by_case);
}
