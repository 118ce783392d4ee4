/* The captures of runs, suite files and single captures, grouped by the process that made them. */
#ifndef KT_CASES_H
#define KT_CASES_H

#include "common/store/capture_file.h"
#include "common/store/suite_file.h"

struct kt_group {
    char *process;       /* its name */
    char *holder;        /* the run or the suite file, as it was given; NULL for a lone capture */
    bool one_of_several; /* of its holder */
    struct kt_strlist files; /* of its captures; or else they are in a suite */
    struct kt_suite *suite;  /* the first group of a suite owns it */
    bool owns_suite;
    size_t first, count;
};

struct kt_groups {
    struct kt_group *items;
    size_t count, capacity;
};

/* `*file` is NULL or an earlier case of the group, which this closes, keeping its chunk files open.
 * It is NULL after a failure. */
int kt_group_open(const struct kt_group *group, size_t index, struct kt_capture_file **file,
                  struct kt_error *err);
/* Quicker, for only the names and the buffers. End it with kt_capture_clear() either way. */
int kt_group_read_outline(const struct kt_group *group, size_t index, struct kt_capture *capture,
                          struct kt_error *err);
/* 0 if it cannot be told. */
uint64_t kt_group_id(const struct kt_group *group, size_t index);
void kt_groups_free(struct kt_groups *groups);

#endif
