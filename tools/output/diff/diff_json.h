/* Prints the results of `ktrace diff --json` on stdout. docs/json.md lists the keys. */
#ifndef KT_DIFF_JSON_H
#define KT_DIFF_JSON_H

#include "tools/analysis/diff_captures.h"
#include "tools/analysis/diff_runs.h"

void kt_diff_json_runs(const struct kt_run_diff *diff);
void kt_diff_json_captures(const struct kt_capture_diff *diff);

#endif
