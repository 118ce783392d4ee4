/* The two halves of `ktrace diff`. Each returns the exit code, or -1. */
#ifndef KT_DIFF_H
#define KT_DIFF_H

#include "common/util/base.h"
#include "common/util/error.h"

int kt_diff_runs(char *const targets[2], bool json, struct kt_error *err);
int kt_diff_captures(char *const targets[2], bool json, struct kt_error *err);

#endif
