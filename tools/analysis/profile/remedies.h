/* Puts a piece of advice into words: what was found, and what to do about it. */
#ifndef KT_REMEDIES_H
#define KT_REMEDIES_H

#include "tools/analysis/profile/figures.h"

struct kt_advice_text {
    const char *kind;
    char finding[512], remedy[512];
};
struct kt_advice_text kt_advice_text(const struct kt_advice *advice);

#endif
