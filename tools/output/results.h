/* The results of a suite. They wait in a file, so that memory does not grow with their number. */
#ifndef KT_RESULTS_H
#define KT_RESULTS_H

#include "replay/suite/run_case.h"
#include "tools/output/shell.h"

struct kt_results {
    FILE *rows;
    uint64_t counts[KT_SKIPPED + 1], damaged;
    uint64_t unpoisoned, unperturbed;
    char first_unpoisoned[sizeof(((struct kt_challenge_report *)0)->no_poison)];
    double seconds;
    bool strict;                          /* skipped cases count as failed */
    bool cut_short;                       /* no worker could be had for the last cases */
    const char *with, *nvcc_flags, *wait; /* as given, for the commands that reproduce; or NULL */
    const struct kt_strlist *parameters;  /* likewise */
    bool perturbs, spares_poison;
    const char *tolerances;
};

int kt_results_add(struct kt_results *results, const struct kt_case_result *result,
                   struct kt_error *err);
enum kt_exit kt_results_exit_code(const struct kt_results *results);

/* Without `all`, only the first failures are described. */
int kt_results_print(const struct kt_results *results, bool all, struct kt_error *err);
void kt_results_print_json(const struct kt_results *results);
kt_file_writer kt_results_write_junit;

#endif
