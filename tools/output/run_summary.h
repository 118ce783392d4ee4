/* Prints the last lines of `ktrace run`: what was recorded, where it is, and what to try next. */
#ifndef KT_RUN_SUMMARY_H
#define KT_RUN_SUMMARY_H

#include "common/config/options.h"

/* `failed` says that the application ended with a signal, or a status other than 0. */
void kt_run_summary(const char *run, const struct kt_options *options, char **command, bool failed);

#endif
