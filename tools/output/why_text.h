/* Prints the report of `ktrace why` as text on stdout. */
#ifndef KT_WHY_TEXT_H
#define KT_WHY_TEXT_H

#include "tools/analysis/diagnosis.h"

/* Prints the evidence from one process, with at most `limit` launches of each stream. */
int kt_why_print_process(const struct kt_diagnosis *d, uint64_t limit, struct kt_error *err);
/* Prints the conclusion. `next` is the command to suggest, or NULL. */
int kt_why_print_cause(const struct kt_diagnosis *d, bool several_processes, const char *next,
                       struct kt_error *err);

#endif
