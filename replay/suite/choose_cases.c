#include "replay/suite/choose_cases.h"

#include <stdlib.h>

#include "common/config/selection.h"
#include "common/read/target.h"

int kt_case_read_kernel(const struct kt_group *group, size_t index, struct kt_name *name,
                        struct kt_error *err)
{
    struct kt_capture capture;
    *name = (struct kt_name){ 0 };
    int status = kt_group_read_outline(group, index, &capture, err);
    if (status == 0 && !capture.names.count)
        status = kt_fail(err, "cannot read '%s': it is damaged: it names no kernel",
                         kt_case_target(group, index).text);
    if (status == 0 &&
        kt_name_parse(name, capture.blobs.count ? "recording" : kt_capture_kernel(&capture)) < 0)
        status = kt_no_memory(err);
    kt_capture_clear(&capture);
    return status;
}

bool kt_case_kernel(const struct kt_group *group, size_t index, struct kt_name *name)
{
    return kt_case_read_kernel(group, index, name, &(struct kt_error){ 0 }) == 0;
}

static bool matches(const struct kt_group *group, size_t index, const char *kernel)
{
    struct kt_name name = { 0 };
    bool wanted =
        !kernel[0] || !kt_case_kernel(group, index, &name) || kt_selection_names(kernel, &name);
    kt_name_free(&name);
    return wanted;
}

/* A shard is a stretch of consecutive cases, because those share most of their memory. */
static void keep_shard(struct kt_case_choice *choice, uint64_t shard, uint64_t shards)
{
    size_t first = (shard - 1) * choice->count / shards, end = shard * choice->count / shards;
    size_t position = 0;
    KT_EACH (chosen, choice->groups) {
        size_t kept = 0;
        for (size_t i = 0; i < chosen->cases.count; i++, position++)
            if (position >= first && position < end)
                chosen->cases.items[kept++] = chosen->cases.items[i];
        chosen->cases.count = kept;
    }
    choice->count = end - first;
}

int kt_choose_cases(const struct kt_groups *groups, const struct kt_case_filter *filter,
                    struct kt_case_choice *choice, struct kt_error *err)
{
    *choice = (struct kt_case_choice){ 0 };
    KT_EACH (group, *groups) {
        struct kt_group_choice *chosen = KT_PUSH(choice->groups);
        if (!chosen)
            return kt_no_memory(err);
        chosen->group = group;
        for (size_t i = 0; i < group->count; i++) {
            if (!matches(group, i, filter->kernel))
                continue;
            size_t *slot = KT_PUSH(chosen->cases);
            if (!slot)
                return kt_no_memory(err);
            *slot = i;
            choice->count++;
        }
    }
    if (!choice->count)
        return kt_fail(err, "no case is of a kernel that matches '%s'; 'test --list' names them",
                       filter->kernel);
    if (filter->shards)
        keep_shard(choice, filter->shard, filter->shards);
    return 0;
}

void kt_case_choice_free(struct kt_case_choice *choice)
{
    KT_EACH (chosen, choice->groups)
        free(chosen->cases.items);
    free(choice->groups.items);
}
