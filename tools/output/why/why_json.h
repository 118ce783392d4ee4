/* Writes the report of `ktrace why --json`. docs/json.md lists the keys. */
#ifndef KT_WHY_JSON_H
#define KT_WHY_JSON_H

#include "tools/output/json.h"
#include "tools/output/why/why_next.h"

/* Adds one process to the report. The first call begins the document, so that a run that cannot be
 * read writes nothing at all. */
int kt_why_json_process(struct kt_json *json, const struct kt_diagnosis *d, struct kt_error *err);
/* Adds the run's cause and ends the document. */
int kt_why_json_cause(struct kt_json *json, const struct kt_run_diagnosis *run,
                      const struct kt_why_next *next, struct kt_error *err);

#endif
