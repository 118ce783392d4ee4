/* Prints the report of `ktrace why` as text on stdout. */
#ifndef KT_WHY_TEXT_H
#define KT_WHY_TEXT_H

#include "tools/output/why/why_next.h"

/* Prints the evidence from one process, with at most `limit` launches of each stream. */
int kt_why_print_process(const struct kt_diagnosis *d, uint64_t limit, struct kt_error *err);
/* Prints the conclusion. */
int kt_why_print_cause(const struct kt_run_diagnosis *run, const struct kt_why_next *next,
                       struct kt_error *err);

#endif
