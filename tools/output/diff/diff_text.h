/* Prints the results of `ktrace diff` as text on stdout. */
#ifndef KT_DIFF_TEXT_H
#define KT_DIFF_TEXT_H

#include "tools/analysis/diff_captures.h"
#include "tools/analysis/diff_runs.h"

void kt_diff_print_runs(const struct kt_run_diff *diff, enum kt_diff_extent extent);
void kt_diff_print_captures(const struct kt_capture_diff *diff);

#endif
