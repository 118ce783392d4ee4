/* Writes the report of `ktrace why --json`. docs/why.md lists the keys. */
#ifndef KT_WHY_JSON_H
#define KT_WHY_JSON_H

#include "tools/analysis/diagnosis.h"
#include "tools/output/json.h"

/* Both add members to an open object. Those of a process include those of its cause. */
int kt_why_json_process(struct kt_json *json, const struct kt_diagnosis *d, struct kt_error *err);
int kt_why_json_cause(struct kt_json *json, const struct kt_diagnosis *d, struct kt_error *err);

#endif
