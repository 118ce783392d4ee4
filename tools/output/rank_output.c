#include "tools/output/rank_output.h"

#include <inttypes.h>

#include "tools/output/describe.h"

#define SHOWN_RANGES 12

/* The numbers are written as --rank takes them. */
static void print_group(const struct kt_rank_group *group)
{
    const struct kt_rank *rank = group->items, *end = rank + group->count;
    printf("  %s ", kt_plural(group->count, "rank", "ranks"));
    for (unsigned ranges = 0; rank < end && ranges < SHOWN_RANGES; ranges++, rank++) {
        const struct kt_rank *first = rank;
        while (rank + 1 < end && rank[1].number <= rank->number + 1)
            rank++;
        printf("%s%" PRIu64, ranges ? "," : "", first->number);
        if (rank->number != first->number)
            printf("-%" PRIu64, rank->number);
    }
    if (rank < end)
        printf(" and %td more", end - rank);
    fputs(": ", stdout);
    kt_print_sanitized(group->items->account, PATH_MAX);
    putchar('\n');
}

void kt_rank_groups_print(const struct kt_rank_groups *job)
{
    if (job->groups.count < 2)
        return;
    size_t smaller = job->groups.count - 1;
    const struct kt_rank_group *largest = &job->groups.items[smaller];
    size_t odd = job->ranks.count - largest->count;
    if (odd < largest->count)
        printf("%zu of %zu ranks %s from the rest:\n", odd, job->ranks.count,
               kt_plural(odd, "differs", "differ"));
    else
        printf("%zu ranks fall into %zu groups:\n", job->ranks.count, job->groups.count);
    for (size_t i = 0; i < kt_min(smaller, KT_SHOWN_RANK_GROUPS); i++)
        print_group(&job->groups.items[i]);
    if (smaller > KT_SHOWN_RANK_GROUPS)
        printf("  and %zu more (--json lists every group)\n", smaller - KT_SHOWN_RANK_GROUPS);
    print_group(largest);
    putchar('\n');
}

void kt_rank_groups_json(struct kt_json *json, const struct kt_rank_groups *job)
{
    kt_json_array(json, "rank_groups");
    KT_EACH (group, job->groups) {
        kt_json_object(json, NULL);
        kt_json_string(json, "account", group->items->account);
        kt_json_array(json, "ranks");
        KT_EACH (rank, *group)
            kt_json_number(json, NULL, (int64_t)rank->number);
        kt_json_end(json);
        kt_json_end(json);
    }
    kt_json_end(json);
}
