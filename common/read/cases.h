/* The captures of runs, suite files and single capture files, grouped by the process that made
 * them. A case is one capture of a group, wherever it is stored. */
#ifndef KT_CASES_H
#define KT_CASES_H

#include "common/store/capture_file.h"
#include "common/store/suite_file.h"

struct kt_group {
    char *process;       /* its name */
    char *holder;        /* the run or the suite file, as it was given; NULL for a lone capture */
    bool has_recordings; /* its files are a run's recordings, and not captures of one launch */
    bool one_of_several; /* its holder has other processes too */
    struct kt_strlist files; /* its capture files; empty when the cases are in a suite */
    struct kt_suite *suite;  /* or NULL; the first group of a suite owns it */
    bool owns_suite;
    size_t first, count;
};

struct kt_groups {
    struct kt_group *items;
    size_t count, capacity;
};

/* Opens a case. On entry `*file` is NULL or an earlier case of the group, which is closed after
 * handing over its open chunk files. `*file` is NULL after a failure. */
int kt_group_open(const struct kt_group *group, size_t index, struct kt_capture_file **file,
                  struct kt_error *err);
/* Reads only a case's names and buffers, unchecked, which is quicker than opening it. The caller
 * ends `capture` with kt_capture_clear(), also after a failure. */
int kt_group_read_outline(const struct kt_group *group, size_t index, struct kt_capture *capture,
                          struct kt_error *err);
/* Returns the id of a case's launch, or 0 if it cannot be read. */
uint64_t kt_group_id(const struct kt_group *group, size_t index);
void kt_groups_free(struct kt_groups *groups);

#endif
