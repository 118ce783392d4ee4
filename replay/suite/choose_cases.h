/* Chooses the cases of a suite that -k and --shard name. */
#ifndef KT_CHOOSE_CASES_H
#define KT_CHOOSE_CASES_H

#include "common/cuda/names.h"
#include "common/read/cases.h"

/* The chosen cases of one group, by their indexes in it. */
struct kt_group_choice {
    const struct kt_group *group;
    KT_ARRAY(size_t) cases;
};

struct kt_case_choice {
    KT_ARRAY(struct kt_group_choice) groups;
    size_t count; /* of cases */
};

struct kt_case_filter {
    const char *kernel;     /* as the options hold --kernel; empty for all */
    uint64_t shard, shards; /* part `shard` of `shards`, counted from 1; 0 shards for all */
};

/* A case that cannot be read matches any kernel, so that its damage is reported. End the choice
 * with kt_case_choice_free(), also after a failure. */
int kt_choose_cases(const struct kt_groups *groups, const struct kt_case_filter *filter,
                    struct kt_case_choice *choice, struct kt_error *err);
void kt_case_choice_free(struct kt_case_choice *choice);

/* Gives the name of a case's kernel, or "recording". End it with kt_name_free(), also after a
 * failure. */
int kt_case_read_kernel(const struct kt_group *group, size_t index, struct kt_name *name,
                        struct kt_error *err);
/* Does the same, but only returns false for a case that cannot be read. */
bool kt_case_kernel(const struct kt_group *group, size_t index, struct kt_name *name);

#endif
