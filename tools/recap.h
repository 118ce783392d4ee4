/* The last lines of `ktrace run`: what was recorded, where, and what to try next. */
#ifndef KT_RECAP_H
#define KT_RECAP_H

#include "common/options.h"

void kt_recap(const char *run, const struct kt_options *options, char **command);

#endif
