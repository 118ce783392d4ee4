#include "common/read/rank_groups.h"

#include <ctype.h>
#include <stdlib.h>

int64_t kt_process_rank(const struct kt_process_view *process)
{
    static const char mark[] = "-rank";
    const char *suffix = strrchr(process->name, '-');
    if (!suffix || !kt_starts_with(suffix, mark) || !isdigit((unsigned char)suffix[strlen(mark)]))
        return -1;
    char *end;
    int64_t rank = strtoll(suffix + strlen(mark), &end, 10);
    return *end ? -1 : rank;
}

static int add(struct kt_rank_groups *job, struct kt_rank rank)
{
    int index = kt_strlist_format(&job->accounts, "%s", rank.account);
    struct kt_rank *slot = index < 0 ? NULL : KT_PUSH(job->ranks);
    if (!slot)
        return -1;
    *slot = rank;
    slot->account = job->accounts.items[index];
    return 0;
}

int kt_rank_groups_add(struct kt_rank_groups *job, const struct kt_process_view *process,
                       unsigned gravity, const char *account)
{
    int64_t number = kt_process_rank(process);
    return number < 0 ? 0 : add(job, (struct kt_rank){ number, process, account, gravity });
}

static int by_number(const void *left, const void *right)
{
    const struct kt_rank *a = left, *b = right;
    return kt_order(a->number, b->number);
}

static int by_account(const void *left, const void *right)
{
    const struct kt_rank *a = left, *b = right;
    int order = strcmp(a->account, b->account);
    return order ? order : by_number(a, b);
}

static int by_rarity(const void *left, const void *right)
{
    const struct kt_rank_group *a = left, *b = right;
    if (a->count != b->count)
        return kt_order(a->count, b->count);
    int order = kt_order(b->items->gravity, a->items->gravity);
    return order ? order : by_number(a->items, b->items);
}

/* A run that lacks most numbers holds the share of one host, and then none of them is missing. */
static int add_missing(struct kt_rank_groups *job)
{
    size_t count = job->ranks.count;
    qsort(job->ranks.items, count, sizeof(*job->ranks.items), by_number);
    if (job->ranks.items[count - 1].number - job->ranks.items[0].number + 1 >= 2 * count - 1)
        return 0;
    for (size_t i = 1; i < count; i++)
        for (uint64_t n = job->ranks.items[i - 1].number + 1; n < job->ranks.items[i].number; n++)
            if (add(job, (struct kt_rank){ .number = n, .account = "left no trace" }) < 0)
                return -1;
    return 0;
}

int kt_rank_groups_finish(struct kt_rank_groups *job)
{
    if (job->ranks.count < KT_FEWEST_RANKS)
        return 0;
    if (add_missing(job) < 0)
        return -1;
    qsort(job->ranks.items, job->ranks.count, sizeof(*job->ranks.items), by_account);
    struct kt_rank_group *group = NULL;
    KT_EACH (rank, job->ranks) {
        if (!group || strcmp(group->items->account, rank->account) != 0) {
            if (!(group = KT_PUSH(job->groups)))
                return -1;
            group->items = rank;
        }
        group->count++;
    }
    qsort(job->groups.items, job->groups.count, sizeof(*job->groups.items), by_rarity);
    return 0;
}

void kt_rank_groups_free(struct kt_rank_groups *job)
{
    free(job->ranks.items);
    free(job->groups.items);
    kt_strlist_free(&job->accounts);
    *job = (struct kt_rank_groups){ 0 };
}
