/* A diagnosis as text and as JSON. */
#ifndef KT_EXPLAIN_H
#define KT_EXPLAIN_H

#include "tools/analysis/diagnosis.h"
#include "tools/output/json.h"

/* The evidence of one process, with at most `limit` launches of each stream. */
int kt_explain_process(const struct kt_diagnosis *d, uint64_t limit, struct kt_error *err);
/* The conclusion. `next` is a command, or NULL. */
int kt_explain_cause(const struct kt_diagnosis *d, bool several_processes, const char *next,
                     struct kt_error *err);

/* These add members to an open object. The first includes the second. */
int kt_explain_process_json(struct kt_json *json, const struct kt_diagnosis *d,
                            struct kt_error *err);
int kt_explain_cause_json(struct kt_json *json, const struct kt_diagnosis *d, struct kt_error *err);

#endif
